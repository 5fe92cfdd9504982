/* Times checkpoints beside MPI-IO, parallel HDF5 and a bare ring. The method is in
 * docs/reference/checkpoint-speed.md. */

#include <hipfile_ext.h>
#include <limits.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "checkpoint-bench/files.h"
#include "checkpoint-bench/report.h"
#include "common/arguments.h"
#include "common/program.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define WARM_UP_ARRAYS 100

static const char help[] =
    "Usage: mpirun -n RANKS checkpoint-bench DIR [options]\n"
    "\n"
    "Saves and restores cubes of doubles that are split over the ranks, with Sluice, MPI-IO and\n"
    "parallel HDF5, in a directory of its own below DIR. It checks every restored cell.\n"
    "\n"
    "  --arrays N  how many cubes (4)\n"
    "  --edge N    cells along each edge (192)\n"
    "  --ghosts N  ghost cells at each face of a rank's block (2)\n"
    "  --rounds N  timed rounds, after one that warms up (5)\n"
    "  --no-peers  leave out MPI-IO and HDF5, as for a profile\n"
    "  -h, --help  print this text\n";

static const struct option known[] = {
    {"arrays", required_argument, NULL, 'a'},
    {"edge", required_argument, NULL, 'e'},
    {"ghosts", required_argument, NULL, 'g'},
    {"rounds", required_argument, NULL, 'r'},
    {"no-peers", no_argument, NULL, 'n'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

struct bench {
    char directory[PATH_MAX];
    bool no_peers;
    struct mesh mesh, turned;
    struct results results;
};

static double most_of_all_ranks(double value)
{
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return value;
}

static double start_together(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    return seconds_now();
}

static double time_job(const struct bench *bench, const struct way *way, enum job job)
{
    const struct mesh *mesh = job == RESPLIT ? &bench->turned : &bench->mesh;
    if (job != SAVE) {
        mesh_clear(mesh);
        files_evict(bench->directory);
    }
    const double start = start_together();
    (job == SAVE ? way->save : way->restore)(way, mesh, bench->directory);
    const double seconds = most_of_all_ranks(seconds_now() - start);
    if (job != SAVE && !mesh_is_filled(mesh))
        die("%s restored wrong cells", way->name);
    return seconds;
}

static void run_entrant(const struct bench *bench, struct entrant *entrant, int round)
{
    const enum job end = entrant->way->restore ? JOBS : RESTORE;
    bool wanted = false;
    for (enum job job = SAVE; job < end; job++)
        wanted |= !entrant->dropped[job];
    if (!wanted)
        return;
    for (enum job job = SAVE; job < end; job++) {
        if (!entrant->dropped[job])
            entrant->jobs[job].of[round] = time_job(bench, entrant->way, job);
        else if (job == SAVE)
            time_job(bench, entrant->way, job);
    }
    files_remove(bench->directory);
}

static void drop_the_hopeless(struct results *results)
{
    for (enum job job = SAVE; job < JOBS; job++) {
        for (struct entrant *one = results->entrants; one < results->entrants + results->count;
             one++) {
            for (size_t i = 0; i < results->count && one->way->family >= MPIIO; i++) {
                const struct entrant *other = &results->entrants[i];
                one->dropped[job] |= other->way->family >= MPIIO &&
                                     one->jobs[job].of[0] > 3 * other->jobs[job].of[0];
            }
        }
    }
}

/* Some ways take a minute over many small arrays, so this round has only the first of them. */
static void warm_up(const struct bench *bench)
{
    struct bench few = *bench;
    if (few.mesh.arrays > WARM_UP_ARRAYS)
        few.mesh.arrays = few.turned.arrays = WARM_UP_ARRAYS;
    for (size_t i = 0; i < few.results.count; i++) {
        struct entrant *entrant = &few.results.entrants[i];
        run_entrant(&few, entrant, 0);
        for (enum job job = SAVE; job < JOBS; job++)
            entrant->jobs[job].of[0] *= (double)bench->mesh.arrays / few.mesh.arrays;
    }
    drop_the_hopeless(&few.results);
}

/* Each round starts one way further on, so that no way always has the same place. */
static void race(struct bench *bench)
{
    struct results *results = &bench->results;
    sluice_way_open(bench->directory, 0);
    warm_up(bench);
    for (int round = 0; round < results->rounds; round++)
        for (size_t i = 0; i < results->count; i++)
            run_entrant(bench, &results->entrants[(i + (size_t)round) % results->count], round);
    sluice_way_close();
}

static void time_pauses(struct bench *bench)
{
    const struct mesh *mesh = &bench->mesh;
    double *copy = allocate(mesh_bytes(mesh), 1);
    sluice_way_open(bench->directory, SLUICE_CHECKPOINT_SNAPSHOT);
    for (int round = -1; round < bench->results.rounds; round++) {
        const int at = round < 0 ? 0 : round;
        double start = start_together();
        for (size_t i = 0; i < (size_t)mesh->arrays; i++)
            memcpy(copy + i * mesh->cells, mesh->data[i], mesh->cells * sizeof *copy);
        /* Nothing reads the copy, so the compiler has to be told to make it. */
        __asm__ volatile("" : : "r"(copy) : "memory");
        /* Ranks that share a core take turns, and a later one's own clock would not show it. */
        MPI_Barrier(MPI_COMM_WORLD);
        bench->results.copy.of[at] = most_of_all_ranks(seconds_now() - start);

        start = start_together();
        sluice_way_begin(mesh);
        const double pause = seconds_now() - start;
        sluice_way_wait();
        bench->results.pause.of[at] = most_of_all_ranks(pause);
        files_remove(bench->directory);
    }
    sluice_way_close();
    free(copy);
}

static double peak_bytes(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (double)usage.ru_maxrss * KIB;
}

/* It comes first, while the process's peak is still its arrays. */
static void measure_memory(struct bench *bench)
{
    const double arrays = peak_bytes();
    sluice_way_open(bench->directory, 0);
    for (enum job job = SAVE; job < JOBS; job++)
        time_job(bench, &sluice_way, job);
    sluice_way_close();
    const double plain = peak_bytes() - arrays;

    sluice_way_open(bench->directory, SLUICE_CHECKPOINT_SNAPSHOT);
    time_job(bench, &sluice_way, SAVE);
    sluice_way_close();
    const double with_snapshot = peak_bytes() - arrays - (double)mesh_bytes(&bench->mesh);
    bench->results.memory = most_of_all_ranks(plain > with_snapshot ? plain : with_snapshot);
    files_remove(bench->directory);

    hipFileExtInfo_t info;
    if (hipFileDriverOpen().err || hipFileExtGetInfo(&info, sizeof info).err)
        die("%s", hipFileExtLastErrorMessage());
    bench->results.budget = (double)info.staging_budget;
    (void)hipFileDriverClose();
}

static void enter(struct results *results, const struct way *ways, size_t count)
{
    for (size_t i = 0; i < count; i++)
        results->entrants[results->count++].way = &ways[i];
}

static void set_up(struct bench *bench, int argc, char **argv)
{
    int arrays = 4, edge = 192, ghosts = 2;
    bench->results.rounds = 5;
    for (int code; (code = next_option(argc, argv, known, help)) != -1;) {
        if (code == 'a')
            arrays = (int)option_number("arrays", optarg, 1, 100000);
        else if (code == 'e')
            edge = (int)option_number("edge", optarg, 1, 4096);
        else if (code == 'g')
            ghosts = (int)option_number("ghosts", optarg, 0, 64);
        else if (code == 'n')
            bench->no_peers = true;
        else
            bench->results.rounds = (int)option_number("rounds", optarg, 1, MOST_ROUNDS);
    }
    if (argc - optind != 1)
        die_of_usage("give one directory to work in");

    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    bench->mesh = mesh_make(arrays, edge, ghosts, false);
    bench->turned = mesh_make(arrays, edge, ghosts, true);
    mesh_fill(&bench->mesh);
    mesh_fill(&bench->turned);
    snprintf(bench->directory, PATH_MAX, "%s/checkpoint-bench-XXXXXX", argv[optind]);
    if (bench->mesh.rank == 0 && !mkdtemp(bench->directory))
        die("cannot make a directory in %s: %m", argv[optind]);
    MPI_Bcast(bench->directory, PATH_MAX, MPI_CHAR, 0, MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    static struct entrant
        entrants[1 + COUNT_OF(ring_ways) + COUNT_OF(mpiio_ways) + COUNT_OF(hdf5_ways)];
    static struct bench bench = {.results.entrants = entrants};
    set_up(&bench, argc, argv);
    enter(&bench.results, &sluice_way, 1);
    enter(&bench.results, ring_ways, COUNT_OF(ring_ways));
    if (!bench.no_peers) {
        enter(&bench.results, mpiio_ways, COUNT_OF(mpiio_ways));
        enter(&bench.results, hdf5_ways, COUNT_OF(hdf5_ways));
    }

    measure_memory(&bench);
    race(&bench);
    time_pauses(&bench);
    if (bench.mesh.rank == 0) {
        report(&bench.results, &bench.mesh, &bench.turned);
        files_remove_directory(bench.directory);
    }
    mesh_free(&bench.turned);
    mesh_free(&bench.mesh);
    MPI_Finalize();
    finish_output();
    return 0;
}
