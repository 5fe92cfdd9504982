/* The commands of `sluice`. `argv[0]` is the command's name. */

#pragma once

#include "tools/common/problem.h"

enum status ls_command(int argc, char **argv);
enum status verify_command(int argc, char **argv);
enum status convert_command(int argc, char **argv);
enum status bench_command(int argc, char **argv);
enum status check_command(int argc, char **argv);
enum status run_command(int argc, char **argv);
