/* Five programs that only compute, after the Benchmarks Game's descriptions. */
#include <math.h>

#include "phase.h"

/* The most flips of a prefix that any permutation of n takes to bring 0 to the front. */
static void fannkuch(size_t n) {
    int order[16], flipped[16], turns[16] = {0}, most = 0;
    for (size_t i = 0; i < n; i++)
        order[i] = i;
    for (size_t width = 1; width < n;) {
        memcpy(flipped, order, sizeof order);
        int flips = 0;
        for (int top; (top = flipped[0]) != 0; flips++)
            for (int low = 0, high = top; low < high; low++, high--) {
                int swapped = flipped[low];
                flipped[low] = flipped[high], flipped[high] = swapped;
            }
        most = flips > most ? flips : most;
        for (width = 1; width < n; turns[width++] = 0) {
            int first = order[0];
            for (size_t i = 0; i < width; i++)
                order[i] = order[i + 1];
            order[width] = first;
            if (++turns[width] <= (int)width)
                break;
        }
    }
    sink = most;
}

/* Lines of random bases, each chosen by a search of cumulative probabilities. */
static void fasta(size_t bases) {
    static const char codes[] = "acgtBDHKMNRSVWY";
    double limits[15] = {0.27, 0.39, 0.51, 0.78};
    for (size_t i = 4; i < 15; i++)
        limits[i] = limits[i - 1] + 0.02;
    char line[60];
    for (size_t made = 0, state = 42; made < bases; made += sizeof line) {
        for (size_t i = 0; i < sizeof line; i++) {
            state = (state * 3877 + 29573) % 139968;
            size_t code = 0;
            while (code < 14 && limits[code] < state / 139968.0)
                code++;
            line[i] = codes[code];
        }
        sink = line[state % sizeof line];
    }
}

static void mandelbrot(size_t side) {
    uint64_t inside = 0;
    for (size_t y = 0; y < side; y++)
        for (size_t x = 0; x < side; x++) {
            double cr = 2.0 * x / side - 1.5, ci = 2.0 * y / side - 1, zr = 0, zi = 0;
            for (int i = 0; i < 50 && zr * zr + zi * zi <= 4; i++) {
                double real = zr * zr - zi * zi + cr;
                zi = 2 * zr * zi + ci, zr = real;
            }
            inside += zr * zr + zi * zi <= 4;
        }
    sink = inside;
}

/* A sun and four planets on circular orbits. */
static void nbody(size_t steps) {
    enum { BODIES = 5 };
    static struct {
        double at[3], speed[3], mass;
    } bodies[BODIES] = {{.mass = 40}};
    for (int i = 1; i < BODIES; i++) {
        bodies[i].at[0] = 6 * i, bodies[i].at[2] = 0.1 * i;
        bodies[i].speed[1] = sqrt(40.0 / (6 * i)), bodies[i].mass = 0.04 / i;
    }
    while (steps--) {
        for (int i = 0; i < BODIES; i++)
            for (int j = i + 1; j < BODIES; j++) {
                double apart[3], square = 0;
                for (int axis = 0; axis < 3; axis++) {
                    apart[axis] = bodies[i].at[axis] - bodies[j].at[axis];
                    square += apart[axis] * apart[axis];
                }
                double pull = 0.01 / (square * sqrt(square));
                for (int axis = 0; axis < 3; axis++) {
                    bodies[i].speed[axis] -= apart[axis] * bodies[j].mass * pull;
                    bodies[j].speed[axis] += apart[axis] * bodies[i].mass * pull;
                }
            }
        for (int i = 0; i < BODIES; i++)
            for (int axis = 0; axis < 3; axis++)
                bodies[i].at[axis] += 0.01 * bodies[i].speed[axis];
    }
    sink = fabs(bodies[1].at[0]);
}

static void multiply(int n, const double *from, double *to, int transposed) {
    for (int i = 0; i < n; i++) {
        double sum = 0;
        for (int j = 0; j < n; j++)
            sum += from[j] / ((i + j) * (i + j + 1) / 2 + (transposed ? j : i) + 1);
        to[i] = sum;
    }
}

/* The power method on an n by n corner of an infinite matrix. */
static void spectralnorm(size_t n) {
    double *u = allocate((n + 1) * sizeof(double)), *v = allocate((n + 1) * sizeof(double));
    for (size_t i = 0; i <= n; i++)
        u[i] = 1;
    for (int round = 0; round < 20; round++)
        multiply(n, u, v, 0), multiply(n, v, u, 1);
    sink = u[0];
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(size_t);
    } programs[] = {{"fannkuch", fannkuch}, {"fasta", fasta}, {"mandelbrot", mandelbrot},
                    {"nbody", nbody}, {"spectralnorm", spectralnorm}};
    for (size_t i = 0; argc == 3 && i < sizeof programs / sizeof *programs; i++)
        if (strcmp(argv[1], programs[i].name) == 0) {
            programs[i].run(number(argv[2]));
            return 0;
        }
    usage(0, "fannkuch|fasta|mandelbrot|nbody|spectralnorm SIZE");
}
