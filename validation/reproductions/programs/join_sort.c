/* PSM: a parallel quicksort of each relation in place, and then one merge. */
#include "join.h"

enum { FEWEST_TO_SPLIT = 16 };

typedef struct {
    Tuple *tuples;
    ptrdiff_t count;
    size_t threads;
} Task;

static void insertion_sort(Tuple *tuples, ptrdiff_t count) {
    for (ptrdiff_t i = 1, j; i < count; i++) {
        Tuple moved = tuples[i];
        for (j = i; j > 0 && tuples[j - 1].key > moved.key; j--)
            tuples[j] = tuples[j - 1];
        tuples[j] = moved;
    }
}

/* Hoare's partition, about the median of three. Gives the size of the lower part. */
static ptrdiff_t split(Tuple *tuples, ptrdiff_t count) {
    Tuple three[] = {tuples[0], tuples[count / 2], tuples[count - 1]};
    insertion_sort(three, 3);
    for (ptrdiff_t low = -1, high = count;;) {
        while (tuples[++low].key < three[1].key) {
        }
        while (tuples[--high].key > three[1].key) {
        }
        if (low >= high)
            return low;
        Tuple swapped = tuples[low];
        tuples[low] = tuples[high], tuples[high] = swapped;
    }
}

static void *sort(void *argument) {
    Task task = *(Task *)argument;
    if (task.count < FEWEST_TO_SPLIT) {
        insertion_sort(task.tuples, task.count);
        return NULL;
    }
    ptrdiff_t middle = split(task.tuples, task.count);
    Task lower = {task.tuples, middle, task.threads / 2};
    Task upper = {task.tuples + middle, task.count - middle, task.threads - lower.threads};
    if (lower.threads == 0) {
        sort(&lower);
        return sort(&upper);
    }
    pthread_t helper;
    pthread_create(&helper, NULL, sort, &lower);
    sort(&upper);
    pthread_join(helper, NULL);
    return NULL;
}

static void join(void) {
    sort(&(Task){r.tuples, r.count, threads});
    sort(&(Task){s.tuples, s.count, threads});
    size_t found = 0;
    for (size_t left = 0, right = 0; left < r.count && right < s.count;) {
        if (r.tuples[left].key < s.tuples[right].key)
            left++;
        else
            found += r.tuples[left].key == s.tuples[right++].key;
    }
    matches = found;
}

int main(int argc, char **argv) { return run_join(argc, argv, join); }
