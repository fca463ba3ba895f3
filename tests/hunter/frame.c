#include "frame.h"

int numbers[64], shuffled[64];
char letters[64];
double reals[64], infinite[64], unordered[64];
struct narrow fields[64];
const char *words[64] = {"a", "b", "c", "d", "e", "f", "end"};
static unsigned long digest;

void prepare(void) {
    for (int at = 0; at < 64; at++) {
        numbers[at] = at * 37 % 101 - 30;
        shuffled[at] = (at * 27 + 5) % 64;
        letters[at] = (char)(at * 41 + 3);
        reals[at] = numbers[at] * 0.5;
        infinite[at] = at % 2 ? INFINITY : -INFINITY;
        unordered[at] = at % 9 == 4 ? NAN : reals[at];
        fields[at] = (struct narrow){at % 8, at % 31 - 15, at * 3};
    }
}

void see_bytes(const void *bytes, size_t size) {
    for (size_t at = 0; at < size; at++) digest = (digest ^ ((const unsigned char *)bytes)[at]) * 0x100000001B3 + 1;
}

void see(long double value) {
    char text[64];
    see_bytes(text, value != value ? 0 : snprintf(text, sizeof text, "%La", value + 0));
    see_bytes("", 1);
}

void report(int number) {
    printf("%d %lx\n", number, digest);
    fflush(stdout);
    digest = 0;
}

int halved(int value) { return value / 2; }
