/* A stand-in for a time step of NPB's UA: parallel loops over elements of 5 x 5 x 5 points.
 *
 * NPB 3.4's class C has about 32,000 elements. Over five steps and one adaptation of the mesh, it
 * calls GOMP_parallel 998 times and GOMP_barrier 74 times. Its loops differ in length; these do not.
 */
#include "phase.h"

enum { REGIONS = 200, BARRIERS = 15, SIDE = 5, POINTS = SIDE * SIDE * SIDE, FIELDS = 8 };

static void smooth(double *restrict to, const double *restrict from) {
    for (int point = SIDE; point < POINTS - SIDE; point++)
        to[point] = (from[point - SIDE] + from[point - 1] + from[point + 1] + from[point + SIDE]) / 4;
}

int main(int argc, char **argv) {
    usage(argc == 3, "ELEMENTS STEPS");
    size_t elements = number(argv[1]);
    double *fields[FIELDS];
    for (int field = 0; field < FIELDS; field++)
        fields[field] = filled(elements * POINTS * sizeof(double), 0);
#pragma omp parallel
    sink = 0;
    for (size_t region = 0; region < number(argv[2]) * REGIONS; region++) {
        double *from = fields[region % FIELDS], *to = fields[(region + 1) % FIELDS];
        size_t loops = region % REGIONS < BARRIERS ? 2 : 1;
#pragma omp parallel
        for (size_t loop = 0; loop < loops; loop++) {
            if (loop > 0) {
#pragma omp barrier
            }
#pragma omp for nowait
            for (size_t element = 0; element < elements; element++)
                smooth(to + element * POINTS, from + element * POINTS);
        }
    }
    sink = fields[0][SIDE];
}
