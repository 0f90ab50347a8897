/* What the options of option_table.c do to `options`, apart from those in policy.h. `option` is the name as
 * it was typed, for messages, and `value` is NULL for one that takes none. They give up on a mistake. */
#pragma once

typedef void OptionAction(const char *option, const char *value);

/* For the program that is being read. */
OptionAction take_count, take_directory, take_path, take_variable, take_passed, take_all_passed,
    take_withheld;

/* For every program. */
OptionAction take_job_directory, take_job_path, take_job_variable, take_job_passed, take_job_all_passed,
    take_job_withheld, take_export, take_prefix, take_suffix, take_app_file;

OptionAction take_hosts, take_hostfile, take_per_host, take_via, take_launcher, take_launcher_file,
    take_interface;

OptionAction take_input, take_label, take_output_files, take_error_files, take_output, take_output_name,
    take_output_folder;

OptionAction take_display, take_report, take_timeout, take_abi, take_universe, take_errhandler, print_version;
