/* From C++, on 5 ranks: four save a plate as 2 x 2 tiles, then three restore it as columns, with
 * their ranks reversed, while the others keep checkpoints of their own. */

#include <sluice/checkpoint_mpi.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

namespace
{

constexpr uint64_t shape[2] = {10, 12};
constexpr double ghost = -1;

#define REQUIRE(condition) require(condition, #condition)
void require(bool holds, const char *condition)
{
    if (!holds) {
        std::fprintf(stderr, "Does not hold: %s (%s)\n", condition, sluice_last_error());
        std::abort();
    }
}

/* Saves or restores this rank's tile, in a grid of ranks that is `across` wide. */
void act(const std::string &directory, MPI_Comm communicator, uint64_t across, bool saving)
{
    const sluice_group group = sluice_mpi_group(communicator);
    const auto rank = static_cast<uint64_t>(group.rank), size = static_cast<uint64_t>(group.size);
    REQUIRE(size > 0);
    const uint64_t count[2] = {shape[0] * across / size, shape[1] / across};
    const uint64_t start[2] = {rank / across * count[0], rank % across * count[1]};
    const uint64_t padded[2] = {count[0] + 2, count[1] + 2}, inset[2] = {1, 1};
    std::vector<double> expected(padded[0] * padded[1], ghost), cells = expected;
    for (uint64_t y = 0; y < count[0]; y++)
        for (uint64_t x = 0; x < count[1]; x++)
            expected[(y + 1) * padded[1] + x + 1] = double(100 * (start[0] + y) + start[1] + x);

    sluice_array array{};
    array.name = "plate", array.dtype = SLUICE_FLOAT64, array.ndim = 2, array.shape = shape;
    sluice_part part{};
    part.array = &array, part.data = saving ? expected.data() : cells.data();
    part.start = start, part.count = count, part.memory_shape = padded, part.memory_start = inset;
    const sluice_checkpoint_options options = {sizeof options, &group, 0, 0, 0};
    sluice_checkpoint *checkpoint;
    REQUIRE(!sluice_checkpoint_open(directory.c_str(), &options, &checkpoint));
    if (saving) {
        REQUIRE(!sluice_checkpoint_begin(checkpoint, 0, &part, 1, nullptr, 0, SLUICE_NO_STREAM));
    } else {
        REQUIRE(!sluice_checkpoint_restore(checkpoint, SLUICE_NEWEST, &part, 1, SLUICE_NO_STREAM,
                                           nullptr));
        REQUIRE(cells == expected);
    }
    REQUIRE(!sluice_checkpoint_close(checkpoint));
}

} // namespace

int main(int argc, char **argv)
{
    int threading, rank;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const std::string root = argv[1];
    MPI_Comm team;

    MPI_Comm_split(MPI_COMM_WORLD, rank > 0, rank, &team);
    act(root + (rank > 0 ? "/tiles" : "/alone"), team, rank > 0 ? 2 : 1, true);
    MPI_Comm_free(&team);
    MPI_Barrier(MPI_COMM_WORLD);

    MPI_Comm_split(MPI_COMM_WORLD, rank < 3, -rank, &team);
    act(root + (rank < 3 ? "/tiles" : "/alone"), team, rank < 3 ? 3 : 1, false);
    MPI_Comm_free(&team);

    const sluice_group nobody = sluice_mpi_group(MPI_COMM_NULL);
    const sluice_checkpoint_options options = {sizeof options, &nobody, 0, 0, 0};
    sluice_checkpoint *checkpoint;
    REQUIRE(sluice_checkpoint_open(root.c_str(), &options, &checkpoint) == -EINVAL);
    MPI_Finalize();
}
