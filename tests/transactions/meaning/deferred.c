// becomes: fprintf(TM_DEFERRED(stdout), "%ld
// becomes: TM_DEFERRED_WRITE(1,
// becomes: TM_DEFERRED_PERROR(
// becomes: TM_IRREVOCABLE();
#include <errno.h>
#include <stdio.h>
#include <unistd.h>
#include "tm.h"

#define LOG(...) do { if (verbose) { fprintf(stdout, __VA_ARGS__); fflush(stdout); } } while (0)

static long stock[3] = {5, 6, 7};
static int verbose = 1;

static void tell(long value) { printf("told %ld\n", value); }

int main(void) {
    char text[] = "bytes\n";
    setvbuf(stdout, NULL, _IONBF, 0);
    dup2(1, 2);
    TM_THREAD_ENTER();
    TM_BEGIN();
    for (int i = 0; i < 3; i++) printf("%ld\n", TM_SHARED_READ(stock[i])); // fix
    TM_END();
    TM_BEGIN();
    (void)printf("void %ld\n", TM_SHARED_READ(stock[0])); // fix
    TM_END();
    TM_BEGIN();
    fwrite(text, 1, 6, stdout); // fix
    (void)!TM_SHARED_READ(stock[0]);
    TM_END();
    TM_BEGIN();
    write(1, text, 6); // fix
    TM_END();
    errno = ENOENT;
    TM_BEGIN();
    perror("stock"); // fix
    TM_END();
    TM_BEGIN();
    LOG("logged %ld\n", TM_SHARED_READ(stock[1])); // fix
    TM_END();
    TM_BEGIN();
    tell(TM_SHARED_READ(stock[2])); // fix
    TM_END();
}
