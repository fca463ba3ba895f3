/* Transactions update narrow fields while one thread updates the bytes between them plainly.
 * A write or an undo that was any wider than its field would lose some of those updates. */
#include "harness.h"

static struct {
    uint8_t byte, beside_byte;
    int16_t half;
    uint16_t beside_half, unused;
    float single;
    uint32_t beside_single;
    int32_t word;
    uint32_t beside_word;
    double wide;
    char *pointer;
} fields __attribute__((aligned(64)));
static char text[THREADS];

static void work(TM_ARGDECL long id) {
    for (long round = 0; round < rounds; round++) {
        if (id == 0) {
            BUMP(fields.beside_byte), BUMP(fields.beside_half), BUMP(fields.beside_single), BUMP(fields.beside_word);
        }
        TM_BEGIN();
        if (id != 0) {
            TM_SHARED_WRITE(fields.byte, TM_SHARED_READ(fields.byte) + 1);
            TM_SHARED_WRITE(fields.half, TM_SHARED_READ(fields.half) - 1);
            TM_SHARED_WRITE_F(fields.single, TM_SHARED_READ_F(fields.single) + 0.5);
            TM_SHARED_WRITE(fields.word, TM_SHARED_READ(fields.word) - 3);
            TM_SHARED_WRITE_F(fields.wide, TM_SHARED_READ_F(fields.wide) + 0.25);
            TM_SHARED_WRITE_P(fields.pointer, text + (TM_SHARED_READ_P(fields.pointer) - text + 1) % THREADS);
        }
        sometimes_yield();
        if (next_random() % 8 == 0) TM_RESTART();
        TM_END();
    }
}

int main(int argc, char **argv) {
    fields.pointer = text;
    stress(argc, argv, work);
    long updates = (THREADS - 1) * rounds;
    CHECK(fields.byte == (uint8_t)updates && fields.half == (int16_t)-updates && fields.word == -3 * updates);
    CHECK(fields.single == 0.5 * updates && fields.wide == 0.25 * updates);
    CHECK(fields.pointer == text + updates % THREADS);
    CHECK(fields.beside_byte == (uint8_t)rounds && fields.beside_half == (uint16_t)rounds);
    CHECK(fields.beside_single == rounds && fields.beside_word == rounds && fields.unused == 0);
}
