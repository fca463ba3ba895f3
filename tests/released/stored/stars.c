/* A cluster of stars moves under its own gravity. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

struct vector { double x, y, z; };

/* Changes each star's velocity by the pull of all the others. */
static void pull(int n, const struct vector *place, struct vector *velocity, double dt)
{
    int i, j;
    double dx, dy, dz, r;
    for (i = 0; i < n; i++) {
        struct vector sum = {0, 0, 0};
        for (j = 0; j < n; j++) {
            dx = place[j].x - place[i].x;
            dy = place[j].y - place[i].y;
            dz = place[j].z - place[i].z;
            r = sqrt(dx * dx + dy * dy + dz * dz + 0.01);
            sum.x += dx / (r * r * r);
            sum.y += dy / (r * r * r);
            sum.z += dz / (r * r * r);
        }
        velocity[i].x += sum.x * dt / n;
        velocity[i].y += sum.y * dt / n;
        velocity[i].z += sum.z * dt / n;
    }
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 2000;
    struct vector *place = calloc(n, sizeof *place), *velocity = calloc(n, sizeof *velocity);
    double dt = 0.01, spread = 0;
    if (n < 1 || !place || !velocity)
        return 1;
    for (int i = 0; i < n; i++)
        place[i] = (struct vector){drand48() - 0.5, drand48() - 0.5, drand48() - 0.5};
    for (int step = 0; step < 10; step++) {
        pull(n, place, velocity, dt);
        for (int i = 0; i < n; i++) {
            place[i].x += velocity[i].x * dt;
            place[i].y += velocity[i].y * dt;
            place[i].z += velocity[i].z * dt;
        }
    }
    for (int i = 0; i < n; i++)
        spread += place[i].x * place[i].x + place[i].y * place[i].y + place[i].z * place[i].z;
    printf("radius %.12f\n", sqrt(spread / n));
    free(place);
    free(velocity);
    return 0;
}
