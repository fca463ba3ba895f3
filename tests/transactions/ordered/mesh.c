/* Refines a triangle mesh where it strays from a surface, and smooths the vertices that each split leaves. */
#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef SIZE
#define SIZE 120000
#endif
enum { SIDE = 400 };

struct point { double x, y, z; };
struct face { int corner[3]; struct face *parts; };
struct mesh { struct point *points; struct face *faces; };

static double height(double x, double y) {
    double sum = 0;
    for (int wave = 1; wave <= 60; wave++) sum += sin(x * wave + y) * cos(y * wave) / wave;
    return sum;
}

static double refine(struct mesh *mesh, int at, int spare) {
    struct face *face = &mesh->faces[at];
    struct point centre = {0, 0, 0};
    while (face->parts) face = &face->parts[spare % 3];
    for (int k = 0; k < 3; k++) {
        struct point corner = mesh->points[face->corner[k]];
        centre.x += corner.x / 3, centre.y += corner.y / 3, centre.z += corner.z / 3;
    }
    assert(centre.x >= 0 && mesh->points[spare].x == 0);
    double wanted = height(centre.x, centre.y), error = wanted - centre.z;
    if (fabs(error) < 0.05) return 0;
    centre.z = wanted;
    mesh->points[spare] = centre;
    struct face *parts = malloc(3 * sizeof *parts);
    for (int k = 0; k < 3; k++) {
        parts[k] = *face;
        parts[k].corner[k] = spare;
    }
    face->parts = parts;
    struct point *first = &mesh->points[face->corner[0]];
    first->z += (height(first->x, first->y) - first->z) / 2;
    return fabs(error);
}

int main(void) {
    struct mesh mesh = {calloc(SIDE * SIDE + SIZE, sizeof(struct point)), calloc(SIDE * SIDE, sizeof(struct face))};
    double removed = 0, error;
    long step;
    for (int k = 0; k < SIDE * SIDE; k++) {
        int row = k / SIDE % (SIDE - 1), column = k % SIDE % (SIDE - 1), first = row * SIDE + column;
        mesh.points[k] = (struct point){k % SIDE * 0.01, k / SIDE * 0.01, 0};
        mesh.faces[k] = (struct face){{first, first + 1, first + SIDE}, NULL};
    }
    for (step = 0; step < SIZE; step++) { // order
        error = refine(&mesh, (step * step * 7919 + step * 104729) % 159997, SIDE * SIDE + step);
        removed += error;
    }
    double sum = 0;
    for (int k = 0; k < SIDE * SIDE + SIZE; k++) sum += mesh.points[k].z * (k % 13);
    printf("%.17g %.17g\n", removed, sum);
}
