/* Written as for DLIO Profiler. It writes to the file that its argument names. */
#include <dlio_profiler/dlio_profiler.h>
#include <stdio.h>

static void save(const char *path)
{
    DLIO_PROFILER_C_FUNCTION_START();
    DLIO_PROFILER_C_REGION_START(inner);
    DLIO_PROFILER_C_FUNCTION_UPDATE_INT("size", 5000);
    DLIO_PROFILER_C_FUNCTION_UPDATE_STR("mode", "fast");
    FILE *file = fopen(path, "w");
    fprintf(file, "%5000.1f", 1.5);
    fclose(file);
    DLIO_PROFILER_C_REGION_END(inner);
    DLIO_PROFILER_C_FUNCTION_END();
}

static int leave_early(int is_done)
{
    DLIO_PROFILER_C_FUNCTION_START();
    if (is_done)
        return 0;
    DLIO_PROFILER_C_FUNCTION_END();
    return 1;
}

int main(int count, char **arguments)
{
    DLIO_PROFILER_C_INIT(NULL, NULL, NULL);
    leave_early(0);
    leave_early(1);
    save(arguments[count - 1]);
    DLIO_PROFILER_C_FINI();
    return 0;
}
