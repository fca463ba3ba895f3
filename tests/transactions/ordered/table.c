/* Builds a hash table of costly digests. The order of each chain, and so the output, depends on the order of the loop. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef SIZE
#define SIZE 150000
#endif
#define BUCKETS 262139

struct entry { char name[8]; unsigned long digest; unsigned count; struct entry *next; };

static struct entry *bucket[BUCKETS];

static unsigned long stretch(const char *name) {
    unsigned long digest = 1469598103934665603ul;
    for (int round = 0; round < 300; round++)
        for (int k = 0; k < 7; k++) digest = (digest ^ digest >> 29 ^ name[k]) * 1099511628211ul;
    return digest;
}

int main(void) {
    int distinct = 0;
    for (unsigned long i = SIZE; i > 0; i--) { // order
        char name[8] = "";
        for (unsigned long k = 0, rest = i * i % 100003; k < 7; k++, rest /= 26) name[k] = 'a' + rest % 26;
        unsigned long digest = stretch(name);
        struct entry *entry = bucket[digest % BUCKETS];
        while (entry && strcmp(entry->name, name) != 0) entry = entry->next;
        if (entry) {
            if (++entry->count == 3 && i % 1000 == 0) printf("%s again at %lu\n", name, i);
            continue;
        }
        entry = calloc(1, sizeof *entry);
        strcpy(entry->name, name);
        entry->digest = digest, entry->count = 1, entry->next = bucket[digest % BUCKETS];
        bucket[digest % BUCKETS] = entry;
        distinct++;
    }
    unsigned long sum = 0;
    for (int k = 0; k < BUCKETS; k++)
        for (struct entry *entry = bucket[k]; entry; entry = entry->next) sum = sum * 31 + entry->digest * entry->count;
    printf("%d %lu\n", distinct, sum);
}
