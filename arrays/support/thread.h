/* The library's threads, and waits that can time out. */

#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <time.h>

/* Starts a thread that blocks every signal. */
#define thread_start arrays_thread_start
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

struct deadline {
    bool never;
    struct timespec at;
};

/* A negative timeout never comes. */
struct deadline deadline_after(int timeout_ms);
/* pthread_cond_wait. False once the deadline has passed. */
bool deadline_wait(const struct deadline *deadline, pthread_cond_t *changed, pthread_mutex_t *lock);
