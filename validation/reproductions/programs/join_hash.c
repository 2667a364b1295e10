/* PHT: a join without partitioning, on one shared table of latched buckets (Blanas, Li and Patel). */
#include "join.h"

enum { SLOTS = 2 };

typedef struct Bucket {
    atomic_flag latch;
    uint32_t count;
    Tuple tuples[SLOTS];
    struct Bucket *next;
} Bucket;

static Bucket *table;
static size_t mask;

static void insert(Tuple tuple) {
    Bucket *head = &table[tuple.key & mask], *bucket = head;
    while (atomic_flag_test_and_set_explicit(&head->latch, memory_order_acquire)) {
    }
    while (bucket->count == SLOTS) {
        if (!bucket->next)
            bucket->next = filled(sizeof(Bucket), 0);
        bucket = bucket->next;
    }
    bucket->tuples[bucket->count++] = tuple;
    atomic_flag_clear_explicit(&head->latch, memory_order_release);
}

static void *work(void *thread) {
    Relation left = share(r, (size_t)thread), right = share(s, (size_t)thread);
    for (size_t i = 0; i < left.count; i++)
        insert(left.tuples[i]);
    wait_for_all();
    size_t found = 0;
    for (size_t i = 0; i < right.count; i++)
        for (Bucket *bucket = &table[right.tuples[i].key & mask]; bucket; bucket = bucket->next)
            for (size_t slot = 0; slot < bucket->count; slot++)
                found += bucket->tuples[slot].key == right.tuples[i].key;
    matches += found;
    return NULL;
}

static void join(void) {
    mask = power_of_two_from(r.count / SLOTS) - 1;
    table = filled((mask + 1) * sizeof(Bucket), 0);
    in_parallel(threads, work);
}

int main(int argc, char **argv) { return run_join(argc, argv, join); }
