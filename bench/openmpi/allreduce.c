// Times Open MPI's allreduce of float32 the way `wasmlane perf allreduce` times
// ours: a warm-up of a tenth, then calls back to back with one reading of the
// clock each. Rank 0 prints the slowest rank's median, and the rate.
//
//     mpirun -n 2 allreduce BYTES SECONDS LANE

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { longest_stretch = 1 << 14, most_calls = 1 << 26 };

static float *terms, *sums, *micros;
static int length;

static int ascending(const void *a, const void *b) {
    float x = *(const float *)a, y = *(const float *)b;
    return (x > y) - (x < y);
}

static int next_stretch(int done, double elapsed, double seconds) {
    if (done == 0) return 1;
    if (elapsed >= seconds || done > most_calls - longest_stretch) return 0;
    double calls = done * (seconds - elapsed) / elapsed + 1;
    if (calls > 8.0 * done) calls = 8.0 * done;
    return calls > longest_stretch ? longest_stretch : (int)calls;
}

// run makes calls for that long, in stretches on which the ranks agree, and returns how many.
static int run(double seconds, double *elapsed) {
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    for (int done = 0;;) {
        int stretch = next_stretch(done, MPI_Wtime() - start, seconds);
        MPI_Allreduce(MPI_IN_PLACE, &stretch, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
        double before = MPI_Wtime();
        if (stretch == 0) {
            *elapsed = before - start;
            return done;
        }
        while (stretch-- > 0) {
            MPI_Allreduce(terms, sums, length, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
            double now = MPI_Wtime();
            micros[done++] = (float)((now - before) * 1e6);
            before = now;
        }
    }
}

static void require(int condition, const char *problem) {
    if (condition) return;
    fprintf(stderr, "allreduce: %s\n", problem);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    require(argc == 4, "want BYTES SECONDS and the name of the LANE");
    length = atoi(argv[1]) / (int)sizeof(float);
    double seconds = atof(argv[2]), elapsed;
    require(length > 0 && seconds > 0, "want at least 4 bytes, and a time above 0");

    terms = malloc(length * sizeof(float));
    sums = malloc(length * sizeof(float));
    micros = malloc(most_calls * sizeof(float));
    require(terms && sums && micros, "out of memory");
    for (int i = 0; i < length; i++) terms[i] = sums[i] = 1;

    run(seconds / 10, &elapsed);
    int calls = run(seconds, &elapsed);
    for (int i = 0; i < length; i++) require(sums[i] == ranks, "a sum is wrong");

    qsort(micros, calls, sizeof(float), ascending);
    float median = micros[(calls - 1) / 2];
    MPI_Allreduce(MPI_IN_PLACE, &median, 1, MPI_FLOAT, MPI_MAX, MPI_COMM_WORLD);
    if (rank == 0) printf("{\"lane\":\"%s\",\"p50_us\":%g,\"msgs_per_s\":%g}\n", argv[3], median, calls / elapsed);
    return MPI_Finalize();
}
