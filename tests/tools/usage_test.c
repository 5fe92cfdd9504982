#include <string.h>

#include "command.h"

TestSuite(usage, .init = enter_directory, .fini = leave_directory);

Test(usage, version_is_the_projects)
{
    const struct run *run = SLUICE("--version");
    assert_status(run, 0);
    cr_assert_str_eq(run->out, "sluice " SLUICE_VERSION "\n");
}

/* Returns how many options the help names. */
static unsigned assert_documented(const char *help, const char *manual, const char *page)
{
    unsigned count = 0;
    for (const char *at = help; (at = strstr(at, " --")); at += 3, count++) {
        const int length = (int)strspn(at + 3, "abcdefghijklmnopqrstuvwxyz");
        char option[64];
        snprintf(option, sizeof option, "\\-\\-%.*s", length, at + 3);
        assert_contains(manual, option);
        snprintf(option, sizeof option, "--%.*s", length, at + 3);
        assert_contains(page, option);
    }
    return count;
}

Test(usage, each_command_has_help_whose_options_are_in_the_man_page_and_the_manual)
{
    char *manual = read_file(SLUICE_SOURCE "/tools/sluice.1");
    char *page = read_file(SLUICE_SOURCE "/docs/reference/command.md");
    cr_assert_eq(assert_documented(SLUICE("--help")->out, manual, page), 2);
    cr_assert_eq(assert_documented(SLUICE("ls", "-h")->out, manual, page), 2);
    cr_assert_eq(assert_documented(SLUICE("verify", "-h")->out, manual, page), 1);
    cr_assert_eq(assert_documented(SLUICE("convert", "-h")->out, manual, page), 2);
    cr_assert_eq(assert_documented(SLUICE("check", "-h")->out, manual, page), 3);
    cr_assert_eq(assert_documented(SLUICE("bench", "--help")->out, manual, page), 13);
    free(manual);
    free(page);
}

Test(usage, every_row_is_in_the_manual)
{
    char *page = read_file(SLUICE_SOURCE "/docs/reference/command.md");
    const struct run *run = SLUICE("bench", "--list");
    assert_contains(run->out, "batch-4k ");
    for (const char *line = run->out; *line; line += strcspn(line, "\n") + 1) {
        char name[64];
        snprintf(name, sizeof name, "`%.*s`", (int)strcspn(line, " "), line);
        assert_contains(page, name);
    }
    free(page);
}

Test(usage, bad_arguments_are_named_and_give_status_2)
{
    static const struct {
        const char *arguments[4];
        const char *complaint;
    } cases[] = {
        {{NULL}, "name a command"},
        {{"measure"}, "no command 'measure'"},
        {{"ls"}, "PATH is missing"},
        {{"ls", "a", "b"}, "'b' is one path too many"},
        {{"verify", "--json", "a"}, "no option '--json'"},
        {{"convert", "a"}, "OUT is missing"},
        {{"convert", "--array"}, "--array needs a value"},
        {{"bench", "--fast"}, "no option '--fast'"},
        {{"bench", "-x"}, "no option '-x'"},
        {{"bench", "--rows"}, "--rows needs a value"},
        {{"bench", "--rows", "idle,nothing"}, "no row is named 'nothing'"},
        {{"bench", "--rows", ""}, "no row is named ''"},
        {{"bench", "--rounds", "0"}, "from 1 to 100"},
        {{"bench", "--rounds", "101"}, "from 1 to 100"},
        {{"bench", "--rounds", "3x"}, "not '3x'"},
        {{"bench", "--size", "15M"}, "from 16M to 64G"},
        {{"bench", "--size", "65G"}, "from 16M to 64G"},
        {{"bench", "--size", "17179869185G"}, "from 16M to 64G"},
        {{"bench", "--size", "-16M"}, "not '-16M'"},
        {{"bench", "--size", "100"}, "not '100'"},
        {{"bench", "--runtime", "rocm"}, "not 'rocm'"},
        {{"bench", ".", "again"}, "'again' is a second"},
        {{"check", "--runtime", "rocm"}, "not 'rocm'"},
        {{"check", ".", "again"}, "'again' is a second"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const char *const *arguments = cases[i].arguments;
        const struct run *run = SLUICE(arguments[0], arguments[1], arguments[2]);
        assert_contains(run->err, cases[i].complaint);
        assert_status(run, 2);
        cr_assert_str_empty(run->out);
    }
}
