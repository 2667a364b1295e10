/* RHO: a radix hash join with two partitioning passes and bucket chains (Manegold, Boncz and
   Kersten; Balkesen et al.). BATCH keys are loaded before any of them is stored. With
   MATERIALIZE, each thread writes its matches to chunks that it allocates as it goes. */
#include "join.h"

#ifndef BATCH
#define BATCH 1
#endif
#ifndef MATERIALIZE
#define MATERIALIZE 0
#endif

enum { BITS = 7, FAN_OUT = 1 << BITS, CHUNK_ROWS = 1 << 14 };

typedef struct {
    uint32_t key, left, right;
} Row;

typedef struct {
    Row *chunk;
    size_t rows;
} Output;

static Tuple *copies[2];
static size_t counts[2][MOST_THREADS][FAN_OUT], starts[2][FAN_OUT + 1];
static atomic_size_t next_partition;

/* Runs the statement for each `tuple` of a relation, with its index `at` and its `bin`. */
#define FOR_EACH(relation, shift, mask, statement)                                          \
    do {                                                                                    \
        size_t i = 0;                                                                       \
        for (; i + BATCH <= (relation).count; i += BATCH) {                                 \
            size_t bins[BATCH];                                                             \
            _Pragma("GCC unroll 8") for (size_t j = 0; j < BATCH; j++)                      \
                bins[j] = (relation).tuples[i + j].key >> (shift) & (mask);                 \
            __asm__ volatile("" ::: "memory");                                              \
            _Pragma("GCC unroll 8") for (size_t j = 0; j < BATCH; j++) {                    \
                size_t at __attribute__((unused)) = i + j, bin = bins[j];                   \
                statement;                                                                  \
            }                                                                               \
        }                                                                                   \
        for (size_t at = i; at < (relation).count; at++) {                                  \
            size_t bin = (relation).tuples[at].key >> (shift) & (mask);                     \
            statement;                                                                      \
        }                                                                                   \
    } while (0)

static void count(Relation from, int shift, size_t *histogram) {
    FOR_EACH(from, shift, FAN_OUT - 1, histogram[bin]++);
}

static void scatter(Relation from, int shift, size_t *cursors, Tuple *to) {
    FOR_EACH(from, shift, FAN_OUT - 1, to[cursors[bin]++] = from.tuples[at]);
}

static void first_pass(int side, Relation whole, size_t thread) {
    count(share(whole, thread), 0, counts[side][thread]);
    wait_for_all();
    size_t cursors[FAN_OUT], sum = 0;
    for (size_t bin = 0; bin < FAN_OUT; bin++) {
        for (size_t other = 0; other < threads; sum += counts[side][other++][bin])
            if (other == thread)
                cursors[bin] = sum;
        if (thread == 0)
            starts[side][bin + 1] = sum;
    }
    scatter(share(whole, thread), 0, cursors, copies[side]);
    wait_for_all();
}

/* Splits one partition of the copy again, back into the relation's own memory. */
static void second_pass(int side, Relation whole, size_t partition, Relation *parts) {
    size_t start = starts[side][partition], histogram[FAN_OUT] = {0}, cursors[FAN_OUT];
    Relation from = {copies[side] + start, starts[side][partition + 1] - start};
    count(from, BITS, histogram);
    for (size_t bin = 0; bin < FAN_OUT; start += histogram[bin++]) {
        cursors[bin] = start;
        parts[bin] = (Relation){whole.tuples + start, histogram[bin]};
    }
    scatter(from, BITS, cursors, whole.tuples);
}

static void emit(Output *output, Tuple left, Tuple right) {
    if (MATERIALIZE) {
        if (output->rows % CHUNK_ROWS == 0)
            sink = (uintptr_t)(output->chunk = allocate(CHUNK_ROWS * sizeof(Row)));
        output->chunk[output->rows % CHUNK_ROWS] = (Row){left.key, left.payload, right.payload};
    }
    output->rows++;
}

static void build_and_probe(Relation left, Relation right, Output *output) {
    size_t mask = power_of_two_from(left.count) - 1;
    uint32_t *heads = filled((mask + 1) * 4, 0), *next = allocate((left.count + 1) * 4);
    FOR_EACH(left, 2 * BITS, mask, (next[at] = heads[bin], heads[bin] = at + 1));
    Output own = *output;
    for (Tuple *probe = right.tuples; probe < right.tuples + right.count; probe++)
        for (uint32_t hit = heads[probe->key >> 2 * BITS & mask]; hit; hit = next[hit - 1])
            if (left.tuples[hit - 1].key == probe->key)
                emit(&own, left.tuples[hit - 1], *probe);
    *output = own;
    free(heads), free(next);
}

static void *work(void *thread) {
    static Relation parts[2][FAN_OUT][FAN_OUT];
    static atomic_size_t next_join;
    first_pass(0, r, (size_t)thread);
    first_pass(1, s, (size_t)thread);
    for (size_t taken; (taken = next_partition++) < FAN_OUT;) {
        second_pass(0, r, taken, parts[0][taken]);
        second_pass(1, s, taken, parts[1][taken]);
    }
    wait_for_all();
    Output output = {0};
    for (size_t taken; (taken = next_join++) < FAN_OUT;)
        for (size_t bin = 0; bin < FAN_OUT; bin++)
            build_and_probe(parts[0][taken][bin], parts[1][taken][bin], &output);
    matches += output.rows;
    return NULL;
}

static void join(void) {
    copies[0] = allocate(r.count * sizeof(Tuple)), copies[1] = allocate(s.count * sizeof(Tuple));
    in_parallel(threads, work);
}

int main(int argc, char **argv) { return run_join(argc, argv, join); }
