/* loader SECONDS LIBRARY...: loads, runs and unloads each in turn, and prints where it was. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int main(int count, char **arguments)
{
    for (int index = 2; index < count; index++) {
        void *library = dlopen(arguments[index], RTLD_NOW);
        void (*entry)(double) = library ? dlsym(library, "entry") : NULL;
        if (!entry)
            return 1;
        printf("%p\n", (void *)entry);
        fflush(stdout);
        entry(strtod(arguments[1], NULL));
        dlclose(library);
    }
    return 0;
}
