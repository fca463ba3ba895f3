/* Heat spreads over a square plate whose top edge is hot. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Computes the next temperatures, and returns the largest change. */
static double relax(int n, const double *old, double *new)
{
    int row, column;
    double change = 0;
    for (row = 1; row < n - 1; row++) {
        for (column = 1; column < n - 1; column++) {
            int at = row * n + column;
            new[at] = (old[at - 1] + old[at + 1] + old[at - n] + old[at + n]) / 4;
            if (fabs(new[at] - old[at]) > change)
                change = fabs(new[at] - old[at]);
        }
    }
    return change;
}

/* The sum of the temperatures, each weighted less than the one after it. */
static double smoothed(int count, const double *plate)
{
    double level = 0;
    for (int at = 0; at < count; at++)
        level = 0.999 * level + plate[count - 1 - at];
    return level;
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 400;
    double *old = calloc((size_t)n * n, sizeof *old), *new = calloc((size_t)n * n, sizeof *new);
    double change = 0, level = 0;
    if (n < 3 || !old || !new)
        return 1;
    for (int column = 0; column < n; column++)
        old[column] = new[column] = 100;
    for (int step = 0; step < 300; step++) {
        change = relax(n, old, new);
        level += smoothed(n * n, new);
        double *swap = old;
        old = new;
        new = swap;
    }
    printf("last change %.6f, level %.3f\n", change, level);
    free(old);
    free(new);
    return 0;
}
