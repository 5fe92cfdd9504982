/* The benchmark's arithmetic, on made-up samples, and the pattern that it checks bytes against. */

#include <math.h>

#include <criterion/criterion.h>

#include "tools/bench/measure.h"
#include "tools/bench/methods.h"
#include "tools/common/pattern.h"

/* Three made-up rounds, twice over, which is enough for a verdict. */
#define ROUNDS DECISIVE_ROUNDS

static struct bench bench = {.rounds = ROUNDS, .staging_budget = 100 * MIB};
static struct row row;
static struct row_result result = {.row = &row, .rounds = ROUNDS};
static struct arena arena = {.bench = &bench, .result = &result};

static struct entrant *enter(const char *name, size_t size, const double seconds[3])
{
    struct entrant *entrant = &arena.entrants[arena.entrant_count];
    entrant->score = &result.scores[arena.entrant_count++];
    *entrant->score = (struct score){.available = true};
    TEXT_SET(entrant->score->name, "%s", name);
    entrant->job = (struct job){.method = &by_sync, .work = {.size = size, .count = 1}};
    entrant->account = &arena.subject.account;
    for (unsigned round = 0; round < ROUNDS; round++)
        entrant->samples[SAMPLE_SECONDS][round] = seconds[round % 3];
    return entrant;
}

static void assert_figure(unsigned index, const char *name, double median, enum verdict verdict)
{
    const struct figure *figure = &result.figures[index];
    cr_assert_str_eq(figure->name, name);
    cr_assert_float_eq(figure->median, median, 1e-9, "%s is %g", name, figure->median);
    cr_assert_eq(figure_verdict(figure, figure->goal), verdict, "%s", name);
}

Test(score, a_ratio_is_the_median_of_the_rounds_ratios_and_not_the_ratio_of_medians)
{
    enter("a", MIB, (double[]){1, 2, 8});
    enter("b", MIB, (double[]){4, 1, 6});
    row.targets[0] = (struct target){SPEED, "a", {"b"}, .goal = 0.8, .floor = 0.4};
    score_row(&arena);
    assert_figure(0, "a speed / b", 0.75, UNDECIDED);
    cr_assert_eq(figure_verdict(&result.figures[0], result.figures[0].floor), HELD);
    cr_assert_float_eq(result.figures[0].lowest, 0.5, 1e-9);
    cr_assert_float_eq(result.figures[0].highest, 4, 1e-9);
}

Test(score, speed_is_set_against_the_faster_rival_and_time_against_the_slower)
{
    enter("a", MIB, (double[]){2, 2, 2});
    enter("slow", MIB, (double[]){4, 4, 4});
    enter("fast", MIB, (double[]){1, 1, 1});
    row.targets[0] = (struct target){SPEED, "a", {"slow", "fast"}, .goal = 0.95};
    row.targets[1] = (struct target){TIME, "a", {"fast", "slow"}, .goal = 1.1};
    score_row(&arena);
    assert_figure(0, "a speed / fast", 0.5, MISSED);
    assert_figure(1, "a time / slow", 0.5, HELD);
}

Test(score, time_is_per_byte)
{
    enter("tenfold", 10 * MIB, (double[]){13, 13, 13});
    enter("base", MIB, (double[]){1, 1, 1});
    row.targets[0] = (struct target){TIME, "tenfold", {"base"}, .goal = 1.2};
    score_row(&arena);
    assert_figure(0, "tenfold time / base", 1.3, MISSED);
}

Test(score, stolen_time_is_a_share_of_all_rounds_together)
{
    struct entrant *entrant = enter("a", MIB, (double[]){1, 2, 7});
    entrant->samples[SAMPLE_STOLEN_SECONDS][2] = 5;
    score_row(&arena);
    cr_assert_float_eq(entrant->score->stolen_percent, 25, 1e-9);
}

Test(score, cpu_time_is_per_byte_and_is_also_set_against_the_earlier_library)
{
    struct entrant *now = enter("a", MIB, (double[]){1, 1, 1});
    struct entrant *ring = enter("ring", 2 * MIB, (double[]){2, 2, 2});
    struct entrant *before = enter("before", MIB, (double[]){4, 4, 4});
    now->twin = before;
    for (unsigned round = 0; round < ROUNDS; round++) {
        now->samples[SAMPLE_CPU_SECONDS][round] = 3;
        ring->samples[SAMPLE_CPU_SECONDS][round] = 4;
        before->samples[SAMPLE_CPU_SECONDS][round] = 6;
    }
    row.targets[0] = (struct target){CPU, "a", {"ring"}, .goal = 1.3};
    score_row(&arena);
    assert_figure(0, "a CPU / ring", 1.5, MISSED);
    assert_figure(1, "a speed / before", 4, NO_TARGET);
    assert_figure(2, "a CPU / before", 0.5, NO_TARGET);
}

Test(score, memory_past_the_budget_and_32_mib_is_a_miss)
{
    enter("a", MIB, (double[]){1, 1, 1});
    arena.subject.account.peak = 132 * MIB + 1;
    score_row(&arena);
    assert_figure(0, "peak memory", 132 * MIB + 1, MISSED);
}

/* The values 1 to `count`, in no order. */
static struct figure *add_ranks(unsigned count)
{
    double values[MOST_ROUNDS];
    for (unsigned i = 0; i < count; i++)
        values[i] = i * 7 % count + 1;
    result.figure_count = 0;
    result.rounds = count;
    return figure_add(&result, "ranks", UNIT_RATIO, values, count);
}

Test(score, the_interval_has_the_ranks_of_the_sign_test)
{
    static const unsigned ranks[][2] = {{6, 1}, {8, 1}, {9, 2}, {12, 3}, {20, 6}, {100, 40}};
    for (size_t i = 0; i < COUNT_OF(ranks); i++) {
        const struct figure *figure = add_ranks(ranks[i][0]);
        cr_assert_eq(figure->from, ranks[i][1], "from %g of %u", figure->from, ranks[i][0]);
        cr_assert_eq(figure->to, ranks[i][0] + 1 - ranks[i][1]);
    }
    cr_assert_eq(figure_verdict(add_ranks(DECISIVE_ROUNDS - 1), 0.5), UNDECIDED);
}

Test(score, a_target_is_decided_only_by_an_interval_that_lies_on_one_side_of_it)
{
    struct figure *figure = add_ranks(12);
    cr_assert_eq(figure_verdict(figure, 3), HELD);
    cr_assert_eq(figure_verdict(figure, 3.5), UNDECIDED);
    cr_assert_eq(figure_verdict(figure, 10), UNDECIDED);
    cr_assert_eq(figure_verdict(figure, 10.5), MISSED);
    figure->at_most = true;
    cr_assert_eq(figure_verdict(figure, 2.5), MISSED);
    cr_assert_eq(figure_verdict(figure, 3), UNDECIDED);
    cr_assert_eq(figure_verdict(figure, 10), HELD);
}

Test(score, rounds_are_added_while_a_target_is_undecided_and_there_is_time)
{
    bench.seconds = 3600;
    add_ranks(12)->goal = 5;
    cr_assert(row_wants_round(&bench, &result, now_ns()));
    cr_assert_not(row_wants_round(&bench, &result, now_ns() - 3600 * NS_PER_SECOND));
    add_ranks(MOST_ROUNDS)->goal = 50;
    cr_assert_not(row_wants_round(&bench, &result, now_ns()));
    add_ranks(12)->goal = 2;
    cr_assert_not(row_wants_round(&bench, &result, now_ns()));
    bench.rounds = 13;
    cr_assert(row_wants_round(&bench, &result, now_ns()));
}

Test(pattern, one_wrong_byte_is_found_at_any_alignment)
{
    static char whole[20000];
    pattern_fill(whole, sizeof whole, 0, 1);
    for (size_t start = 0; start < 9; start++) {
        const size_t size = sizeof whole - 2 * start;
        cr_assert_eq(pattern_mismatch(whole + start, size, start, 1), size);
        cr_assert_lt(pattern_mismatch(whole + start, size, start, 2), 8);
        cr_assert_lt(pattern_mismatch(whole + start, size, start + 4096, 1), 8);
        const size_t places[] = {0, 8192, size - 1};
        for (size_t i = 0; i < COUNT_OF(places); i++) {
            whole[start + places[i]] ^= 1;
            cr_assert_eq(pattern_mismatch(whole + start, size, start, 1), places[i]);
            whole[start + places[i]] ^= 1;
        }
    }
}
