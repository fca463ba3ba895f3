/* What the generated programs share. Every input array has 64 elements. */
#include <alloca.h>
#include <complex.h>
#include <errno.h>
#include <fenv.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef LAG
#define LAG 0
#endif
#ifndef BINS
#define BINS 12
#endif
#define TWICE(x) ((x) + (x))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX_ONCE(a, b) ({ __typeof__(a) a_ = (a); __typeof__(b) b_ = (b); a_ > b_ ? a_ : b_; })
#define MIN_ONCE(a, b) ({ __typeof__(a) a_ = (a); __typeof__(b) b_ = (b); a_ < b_ ? a_ : b_; })
#define ADD(to, x) to += (x)

enum colour { RED, GREEN, BLUE = 200 };
typedef double real;
struct narrow { unsigned low : 3; int signed_part : 5; unsigned char rest; };

/* Small numbers of both signs, a permutation, and reals without and with infinities and NaNs. */
extern int numbers[64], shuffled[64];
extern char letters[64];
extern double reals[64], infinite[64], unordered[64];
extern struct narrow fields[64];
/* A null follows "end". */
extern const char *words[64];

void prepare(void);
void see(long double value);
void see_bytes(const void *bytes, size_t size);
void report(int number);
int halved(int value);
/* Its source is not among the files that parlens is given. */
void trap(int value);
long trapped(void);
