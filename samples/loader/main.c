/* npy-loader: a data loader for .npy files. The I/O is in pipeline.c. */

#include "common/io.h"
#include "common/program.h"
#include "common/verify.h"
#include "loader/descriptors.h"
#include "loader/generate.h"
#include "loader/overlap.h"

#include <fcntl.h>
#include <inttypes.h>

struct totals {
    size_t files;
    uint64_t bytes;
    double seconds;
};

static bool is_usable(const struct dataset *dataset, const char *directory,
                      const struct options *options)
{
    if (dataset->bad && !options->skip_bad)
        complain("%zu of %zu files cannot be loaded; --skip-bad goes on without them", dataset->bad,
                 dataset->bad + dataset->count);
    else if (dataset->count == 0)
        complain("%s: found no .npy file to load", directory);
    else
        return true;
    return false;
}

static bool bypasses_page_cache(const char *path)
{
    struct problem problem;
    struct file file;
    hipFileExtFileInfo_t info;
    if (!file_open(&file, path, O_RDONLY | O_DIRECT, &problem))
        die("%s: %s", path, problem.text);
    CHECK_HIPFILE(hipFileExtGetFileInfo(file.handle, &info, sizeof info));
    file_close(&file);
    return info.direct_io;
}

static void print_plan(FILE *out, const struct dataset *dataset, const char *directory,
                       const struct options *options)
{
    fprintf(out, "Data set     %zu files, %.1f MiB, in ", dataset->count, in_mib(dataset->bytes));
    print_text(out, directory);
    if (!options->directory)
        fputs(" (temporary)", out);
    if (dataset->bad)
        fprintf(out, " (%zu skipped)", dataset->bad);
    const bool direct = !options->buffered && bypasses_page_cache(dataset->samples[0].path);
    fprintf(out, "\nPipeline     batches of up to %zu files, on %u stream%s, read %s\n",
            options->batch_files, options->streams, plural(options->streams),
            direct ? "with O_DIRECT" : "through the page cache");
    fflush(out);
}

static void check(struct sample *sample)
{
    if (!sample->has_host_checksum)
        sample->host_checksum =
            checksum_of_file(sample->path, sample->array.offset, sample->array.size);
    sample->has_host_checksum = true;
    if (sample->device_checksum != sample->host_checksum)
        die("%s: the kernel's checksum is %016" PRIx64 " and the host's %016" PRIx64
            "; did the file change during the run?",
            sample->path, sample->device_checksum, sample->host_checksum);
}

static void list(unsigned epoch, const struct sample *sample)
{
    const struct npy_array *array = &sample->array;
    printf("%u\t%016" PRIx64 "\t", epoch, sample->device_checksum);
    print_text(stdout, array->dtype);
    printf("\t%s\t%c\t%" PRIu64 "\t", array->shape, array->fortran_order ? 'F' : 'C', array->size);
    print_text(stdout, sample->path);
    putchar('\n');
}

static void run_epoch(struct pipeline *pipeline, const struct options *options, unsigned epoch,
                      struct sample **order, size_t count, struct totals *totals)
{
    struct progress progress = progress_start(epoch, options->epochs, count);
    totals->seconds += pipeline_run(pipeline, order, count, LOAD_AND_COMPUTE, &progress);
    totals->files += count;
    totals->bytes += progress.bytes;
    for (size_t i = 0; i < count; i++) {
        if (options->check)
            check(order[i]);
        if (options->list)
            list(epoch, order[i]);
    }
    finish_output();
}

static void print_totals(FILE *out, const struct totals *totals, const struct options *options)
{
    if (totals->files == 0) {
        fprintf(out, "Nothing to load: there are too few files for rank %zu\n", options->rank);
        return;
    }
    if (options->check)
        fprintf(out, "Checked      all %zu kernel results match the host's\n", totals->files);
    fprintf(out, "Throughput   %.0f MiB/s, %.0f files/s (%.1f MiB in %.3f s, compute included)\n",
            in_mib(totals->bytes) / totals->seconds, (double)totals->files / totals->seconds,
            in_mib(totals->bytes), totals->seconds);
}

static void run(FILE *out, const struct dataset *dataset, const struct options *options)
{
    struct pipeline *pipeline = pipeline_create(options, dataset->largest);
    struct sample **order = allocate(dataset->count, sizeof(struct sample *));
    struct totals totals = {0};
    size_t count = 0;
    for (unsigned epoch = 1; epoch <= options->epochs; epoch++) {
        count = dataset_order(dataset, options, epoch, order);
        run_epoch(pipeline, options, epoch, order, count, &totals);
    }
    print_totals(out, &totals, options);
    if (options->measure_overlap && count > 0)
        overlap_report(out, pipeline, order, count);
    free(order);
    pipeline_destroy(pipeline);
}

int main(int argc, char **argv)
{
    struct options options = options_parse(argc, argv);
    const hipFileExtInfo_t info = open_driver();
    fit_descriptor_limit(&options);

    const char *directory = options.directory ? options.directory : generate_dataset();
    const struct dataset dataset = dataset_scan(directory);
    const bool usable = is_usable(&dataset, directory, &options);
    if (usable) {
        FILE *out = options.list ? stderr : stdout;
        print_plan(out, &dataset, directory, &options);
        run(out, &dataset, &options);
        print_runtime(out, &info);
    }
    dataset_free(&dataset);
    CHECK_HIPFILE(hipFileDriverClose());
    finish_output();
    return usable ? EXIT_SUCCESS : EXIT_FAILURE;
}
