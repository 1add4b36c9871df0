/* Threads that take turns without a race, and that each sleep for 20 ms. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "burn.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int turns;

static FRAME void *take_turn(void *unused)
{
    usleep(20000);
    pthread_mutex_lock(&lock);
    turns++;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
    return unused;
}

int main(void)
{
    for (int turn = 0; turn < 20; turn++) {
        pthread_t thread;
        pthread_create(&thread, NULL, take_turn, NULL);
        pthread_mutex_lock(&lock);
        while (turns == turn)
            pthread_cond_wait(&changed, &lock);
        pthread_mutex_unlock(&lock);
        pthread_join(thread, NULL);
    }
    BURN(0.1);
    printf("%d\n", turns);
    return 0;
}
