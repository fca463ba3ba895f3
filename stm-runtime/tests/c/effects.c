/* Output that is deferred or irrevocable is made once for each commit, and the string functions are atomic. */
#include "harness.h"

static long count, lines;
static char name[24] = "aaaaaaaaaaaaaaa";
static FILE *out;

static void rename_all(void) {
    TM_CALLEE();
    char *copy = TM_STRDUP(name), own[24];
    CHECK(TM_STRLEN(copy) == 15 && TM_MEMCMP(copy, copy + 1, 14) == 0 && TM_STRCMP(copy, name) == 0);
    TM_MEMSET(copy, 'a' + (TM_SHARED_READ(copy[0]) + 1) % 26, 15);
    sometimes_yield();
    TM_STRCPY(name, copy);
    TM_MEMCPY(own, "abcdef", 7);
    TM_MEMMOVE(own + 1, own, 3);
    CHECK(!strcmp(own, "aabcef") && TM_STRNCMP(own, "aabz", 3) == 0 && TM_STRCMP(own, "aab\377") < 0);
    TM_FREE(copy);
}

static void work(TM_ARGDECL long id) {
    for (long round = 0; round < rounds; round++) {
        TM_BEGIN();
        TM_SHARED_WRITE(count, TM_SHARED_READ(count) + 1);
        fprintf(TM_DEFERRED(out), "%ld\n", TM_SHARED_READ(count));
        TM_DEFERRED_FFLUSH(out);
        if (round % 16 == id) (TM_IRREVOCABLE(), lines++);
        rename_all();
        TM_END();
    }
}

int main(int argc, char **argv) {
    long sum = 0, number, rare = 0;
    out = tmpfile();
    stress(argc, argv, work);
    rename_all();
    rewind(out);
    while (fscanf(out, "%ld", &number) == 1) sum += number;
    for (long round = 0; round < rounds; round++) rare += round % 16 < THREADS;
    CHECK(count == THREADS * rounds && sum == count * (count + 1) / 2 && lines == rare);
    return fclose(out);
}
