/* Reads the process's footprint from the allocator and from procfs. */
#include "tests/soak/footprint.h"

#include "tests/support/test.h"

#include <dirent.h>
#include <fcntl.h>
#include <malloc.h>
#include <sys/stat.h>

static long heap_kib(void)
{
    const struct mallinfo2 heap = mallinfo2();
    return (long)((heap.uordblks + heap.hblkhd) >> 10);
}

static long status_kib(const char *field)
{
    char line[256];
    long value = -1;
    FILE *status = fopen("/proc/self/status", "re");
    CHECK(status);
    while (fgets(line, sizeof line, status))
        if (strncmp(line, field, strlen(field)) == 0)
            value = strtol(line + strlen(field), NULL, 10);
    fclose(status);
    CHECK(value >= 0);
    return value;
}

static long private_kib(void)
{
    return status_kib("RssAnon:");
}

static long shared_kib(void)
{
    return status_kib("RssShmem:");
}

typedef struct {
    long all, files;
    long memfd_kib; /* also the pages that this process has not touched */
} Descriptors;

static Descriptors read_descriptors(void)
{
    Descriptors found = {0};
    DIR *folder = opendir("/proc/self/fd");
    CHECK(folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct stat about;
        char target[16] = "";
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) < 0 ||
            fstatat(dirfd(folder), entry->d_name, &about, 0) != 0)
            continue;
        found.all++;
        found.files += target[0] == '/';
        found.memfd_kib += strncmp(target, "/memfd:", 7) == 0 ? about.st_blocks / 2 : 0;
    }
    closedir(folder);
    return found;
}

static long descriptors(void)
{
    return read_descriptors().all;
}

static long memfd_kib(void)
{
    return read_descriptors().memfd_kib;
}

typedef struct {
    long all, files; /* a file may have many mappings */
} SharedMappings;

static SharedMappings read_shared_mappings(void)
{
    enum { INODES_MAX = 1024 }; /* further files count once for each mapping */
    unsigned long inodes[INODES_MAX], inode;
    SharedMappings found = {0};
    char mode[5];
    FILE *maps = fopen("/proc/self/maps", "re");
    CHECK(maps);
    while (fscanf(maps, "%*s %4s %*s %*s %lu%*[^\n]", mode, &inode) == 2) {
        if (mode[3] != 's')
            continue;
        bool known = false;
        for (long i = 0; i < found.files && i < INODES_MAX; i++)
            known |= inodes[i] == inode;
        if (!known && found.files < INODES_MAX)
            inodes[found.files] = inode;
        found.all++;
        found.files += !known;
    }
    fclose(maps);
    return found;
}

static long shared_mappings(void)
{
    return read_shared_mappings().all;
}

typedef struct {
    const char *name;
    long (*read)(void);
    long slack, slack_percent;
    long least[QUARTERS], most[QUARTERS];
} Gauge;

static Gauge gauges[] = {{"heap KiB", heap_kib, .slack = 2048},
                         {"private resident KiB", private_kib, 2048, .slack_percent = 10},
                         {"shared resident KiB", shared_kib, .slack = 2048},
                         {"memfd KiB", memfd_kib, .slack = 2048},
                         {"shared mappings", shared_mappings, .slack = 8},
                         {"descriptors", descriptors, .slack = 8},
                         {0}};
static bool sampled[QUARTERS];

void footprint_sample(int quarter)
{
    for (Gauge *gauge = gauges; gauge->name; gauge++) {
        const long value = gauge->read();
        if (!sampled[quarter] || value < gauge->least[quarter])
            gauge->least[quarter] = value;
        if (value > gauge->most[quarter])
            gauge->most[quarter] = value;
    }
    sampled[quarter] = true;
}

void footprint_print(void)
{
    for (const Gauge *gauge = gauges; gauge->name; gauge++) {
        printf("    %-21s", gauge->name);
        for (int quarter = 0; quarter < QUARTERS; quarter++)
            if (sampled[quarter])
                printf(" %8ld-%-8ld", gauge->least[quarter], gauge->most[quarter]);
        printf("\n");
    }
    fflush(stdout);
}

/* A leak lifts even the lowest sample of the last quarter above the highest of the second. What merely swells
 * and shrinks does not. */
void footprint_check_growth(void)
{
    CHECK(sampled[1] && sampled[QUARTERS - 1]);
    bool grown = false;
    for (const Gauge *gauge = gauges; gauge->name; gauge++) {
        const long before = gauge->most[1], after = gauge->least[QUARTERS - 1];
        if (after > before + gauge->slack + before * gauge->slack_percent / 100) {
            fprintf(stderr, "%s: at most %ld in the second quarter, and at least %ld in the last\n",
                    gauge->name, before, after);
            grown = true;
        }
    }
    CHECK(!grown);
}

static long marked_open, marked_mapped;

void footprint_mark(void)
{
    marked_open = read_descriptors().files;
    marked_mapped = read_shared_mappings().files;
}

/* The library gives things back while a thread polls, and only after spawned processes have ended. */
void footprint_check_return(void)
{
    enum { PATIENCE_SECONDS = 30 };
    const double start = MPI_Wtime();
    for (int found;; usleep(1000)) {
        const long open = read_descriptors().files, mapped = read_shared_mappings().files;
        if (open <= marked_open && mapped <= marked_mapped)
            return;
        if (MPI_Wtime() - start > PATIENCE_SECONDS) {
            CHECK_EQUAL(mapped, marked_mapped);
            CHECK_EQUAL(open, marked_open);
        }
        for (int i = 0; i < 100; i++)
            MPI_Iprobe(0, 0, MPI_COMM_SELF, &found, MPI_STATUS_IGNORE);
    }
}
