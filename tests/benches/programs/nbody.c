/* Gravity between all pairs of bodies, with calls in the inner loop. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

struct vector { double x, y, z; };

static double length(struct vector v) { return sqrt(v.x * v.x + v.y * v.y + v.z * v.z + 0.01); }

static void attract(const struct vector *own, const struct vector *other, struct vector *pull) {
    struct vector gap = {other->x - own->x, other->y - own->y, other->z - own->z};
    double distance = length(gap), scale = 1 / (distance * distance * distance);
    pull->x += gap.x * scale, pull->y += gap.y * scale, pull->z += gap.z * scale;
}

static void accelerate(int n, const struct vector *place, struct vector *pulls) {
    for (int i = 0; i < n; i++) {
        struct vector pull = {0, 0, 0};
        for (int j = 0; j < n; j++) attract(&place[i], &place[j], &pull);
        pulls[i] = pull;
    }
}

int main(int argc, char **argv) {
    int n = 1000;
    struct vector *place = malloc(n * sizeof *place), *pulls = malloc(n * sizeof *pulls);
    for (int i = 0; i < n; i++) place[i] = (struct vector){i % 10, i / 10 % 10, i / 100};
    for (int step = 0; step < atoi(argv[1]); step++) {
        accelerate(n, place, pulls);
        for (int i = 0; i < n; i++) place[i].x += 1e-4 * pulls[i].x;
    }
    printf("%g\n", place[5].x);
}
