// Threads throw exceptions and load a library without pause, while another is blocked in poll.
#include <dlfcn.h>
#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <stdexcept>
#include <thread>

#include "burn.h"

static std::atomic<int> failures;

static FRAME void descend(int depth)
{
    if (depth == 0)
        throw std::runtime_error("deep");
    descend(depth - 1);
}

static void throw_many()
{
    while (thread_seconds() < 0.4) {
        try {
            descend(20);
            failures++;
        } catch (const std::runtime_error &) {
        }
    }
}

static void load_many(const char *path)
{
    while (thread_seconds() < 0.4) {
        void *library = dlopen(path, RTLD_NOW);
        void *entry = library ? dlsym(library, "entry") : nullptr;
        if (entry)
            reinterpret_cast<void (*)(double)>(entry)(0.0001);
        failures += !entry || dlclose(library) != 0;
    }
}

static void poll_briefly()
{
    while (thread_seconds() < 0.03)
        failures += poll(nullptr, 0, 0) != 0 || usleep(1) != 0;
}

int main(int, char **arguments)
{
    int ends[2];
    if (pipe(ends) != 0)
        return 1;
    std::thread blocked([&] {
        pollfd wanted = {ends[0], POLLIN, 0};
        failures += poll(&wanted, 1, -1) != 1;
    });
    std::thread busy[] = {std::thread(throw_many), std::thread(poll_briefly),
                          std::thread(load_many, arguments[1]),
                          std::thread(load_many, arguments[2])};
    for (std::thread &thread : busy)
        thread.join();
    close(ends[1]);
    blocked.join();
    std::printf("%d failures\n", failures.load());
    return 3;
}
