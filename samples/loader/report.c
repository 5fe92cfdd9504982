#include "loader/report.h"

#include "common/io.h"
#include "common/program.h"
#include "common/verify.h"

#include <inttypes.h>
#include <stdlib.h>

struct checksums {
    uint64_t device, host;
    bool has_host;
};

static size_t name_bad_files(const sluice_set *set, const char *directory, bool skip)
{
    size_t bad = 0;
    for (; sluice_skipped(set, bad); bad++)
        complain("%s", sluice_skipped(set, bad));
    if (bad && !skip)
        die("%zu of %zu files cannot be loaded; --skip-bad goes on without them", bad,
            bad + sluice_count(set));
    if (sluice_count(set) == 0)
        die("%s: found no .npy file to load", directory);
    return bad;
}

struct report report_start(const sluice_set *set, const char *directory,
                           const struct options *options)
{
    const size_t count = sluice_count(set), bad = name_bad_files(set, directory, options->skip_bad);
    struct report report = {.set = set,
                            .options = options,
                            .out = options->list ? stderr : stdout,
                            .paths = (const char **)allocate(count, sizeof(char *)),
                            .checksums = allocate(count, sizeof(struct checksums)),
                            .order = allocate(count, sizeof(uint64_t))};
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        report.paths[i] = sluice_at(set, i)->path;
        bytes += sluice_at(set, i)->size;
    }
    FILE *out = report.out;
    fprintf(out, "Data set     %zu files, %.1f MiB, in ", count, in_mib(bytes));
    print_text(out, directory);
    if (!options->directory)
        fputs(" (temporary)", out);
    if (bad)
        fprintf(out, " (%zu skipped)", bad);
    fprintf(out, "\nPipeline     batches of up to %zu files, on %u stream%s, read %s\n",
            options->loader.batch_size, options->streams, plural(options->streams),
            options->loader.flags & SLUICE_CACHED ? "through the page cache"
                                                  : "with O_DIRECT unless small or cached");
    fflush(out);
    return report;
}

static void observe(void *context, uint64_t index, uint64_t checksum)
{
    struct report *report = context;
    report->checksums[index].device = checksum;
    report->order[report->progress.files] = index;
    progress_add(&report->progress, sluice_at(report->set, index)->size);
}

struct model *report_begin_epoch(struct report *report)
{
    const sluice_loader_options *loader = &report->options->loader;
    const size_t count = sluice_count(report->set);
    report->progress = progress_start((unsigned)loader->start.epoch + 1, report->options->epochs,
                                      (count + loader->ranks - 1 - loader->rank) / loader->ranks);
    if (!report->model)
        report->model = model_create(report->options, observe, report);
    return report->model;
}

static void check(const sluice_array *array, struct checksums *checksums)
{
    if (!checksums->has_host)
        checksums->host = checksum_in_file(array, true);
    checksums->has_host = true;
    if (checksums->device != checksums->host)
        die("%s: the kernel's checksum is %016" PRIx64 " and the host's %016" PRIx64
            "; did the file change during the run?",
            array->path, checksums->device, checksums->host);
}

static void list(unsigned epoch, const sluice_array *array, uint64_t checksum)
{
    printf("%u\t%016" PRIx64 "\t", epoch, checksum);
    print_type_and_shape(array);
    printf("\t%c\t%" PRIu64 "\t", array->fortran_order ? 'F' : 'C', array->size);
    print_text(stdout, array->path);
    putchar('\n');
}

void report_end_epoch(struct report *report, double seconds)
{
    report->seconds += seconds;
    report->files += report->progress.files;
    report->bytes += report->progress.bytes;
    for (size_t i = 0; i < report->progress.files; i++) {
        const sluice_array *array = sluice_at(report->set, report->order[i]);
        struct checksums *checksums = &report->checksums[report->order[i]];
        if (report->options->check)
            check(array, checksums);
        if (report->options->list)
            list(report->progress.epoch, array, checksums->device);
    }
    finish_output();
}

static void print_totals(const struct report *report)
{
    FILE *out = report->out;
    if (report->options->check)
        fprintf(out, "Checked      all %zu kernel results match the host's\n", report->files);
    fprintf(out, "Throughput   %.0f MiB/s, %.0f files/s (%.1f MiB in %.3f s, compute included)\n",
            in_mib(report->bytes) / report->seconds, (double)report->files / report->seconds,
            in_mib(report->bytes), report->seconds);
    if (report->options->measure_overlap)
        report_overlap(report);
}

void report_finish(struct report *report, const hipFileExtInfo_t *info)
{
    if (report->files)
        print_totals(report);
    else
        fprintf(report->out, "Nothing to load: there are too few files for rank %u\n",
                report->options->loader.rank);
    print_runtime(report->out, info);
    model_destroy(report->model);
    free((void *)report->paths);
    free(report->checksums);
    free(report->order);
}
