#ifndef LEAP_PARTS
#define LEAP_PARTS 256
/* Cuts the rest of a loop into parts, and guesses the state in which each will find a linear congruential generator. */
struct leap {
    long seen, parts, length;
    unsigned long long states[16], guess[LEAP_PARTS + 1];
};
__extension__ typedef __int128 leap_signed;
__extension__ typedef unsigned __int128 leap_unsigned;

static leap_signed leap_gcd(leap_signed a, leap_signed b) {
    return b ? leap_gcd(b, a % b) : a < 0 ? -a : a;
}

/* With 1 and 0 for x and y: what a must be multiplied by to give 1 modulo m. */
static leap_signed leap_inverse(leap_signed a, leap_signed m, leap_signed x, leap_signed y) {
    return m ? leap_inverse(m, a % m, y, x - a / m * y) : x;
}

/* Notes a state. At the 16th it fits `state * a + c` modulo m to them all, and gives 1 if it has guesses. */
static int leap_guess(struct leap *leap, unsigned long long state, long left) {
    const unsigned long long *x = leap->states;
    leap_signed step[15], m = 0, g = 0;
    leap_unsigned a, c, times = 1, plus = 0;
    long k;
    leap->states[leap->seen++] = state;
    if (leap->seen < 16 || left < 2) return 0;
    for (k = 0; k < 15; k++) {
        step[k] = (leap_signed)x[k + 1] - x[k];
        g = leap_gcd(g, step[k]);
        if ((x[k] | x[k + 1]) >> 63) m = (leap_signed)1 << 64;
    }
    if (g != 0 && m == 0)
        for (k = 0; k < 13; k++) m = leap_gcd(m, (step[k] * step[k + 2] - step[k + 1] * step[k + 1]) / g);
    if (g == 0 || m <= g || m > (leap_signed)1 << 64) return 0;
    a = (leap_unsigned)((leap_inverse((step[0] % m + m) % m / g, m / g, 1, 0) + m) % m) * ((step[1] % m + m) % m / g) % m;
    c = (x[1] + m - a * x[0] % m) % m;
    for (k = 0; k < 15; k++)
        if ((a * x[k] + c) % m != x[k + 1]) return 0;
    leap->length = (left - 1) / LEAP_PARTS + 1;
    leap->parts = left / leap->length;
    for (k = leap->length; k > 0; k /= 2) {
        if (k % 2) plus = (a * plus + c) % m, times = a * times % m;
        c = (a * c + c) % m, a = a * a % m;
    }
    leap->guess[0] = state;
    for (k = 1; k <= leap->parts; k++) {
        leap->guess[k] = (unsigned long long)((times * leap->guess[k - 1] + plus) % m);
        /* A real 0 has two forms, which no comparison tells apart. */
        if (leap->guess[k] == 0) return 0;
    }
    return 1;
}
#endif
