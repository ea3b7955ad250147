// A pool of threads that sleep whenever they wait.
//
// OpenMP is not used because its threads spin, which is several times slower on a busy machine,
// and that can be switched off only before torch is imported.
#include "threads.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

// Every parameter of a kernel is a long or a pointer. Linux's 64-bit calling conventions pass the
// two alike and ignore spare arguments, so all kernels can be called through this one type.
#define EIGHT_LONGS long, long, long, long, long, long, long, long
#define EIGHT_FROM(a) (a)[0], (a)[1], (a)[2], (a)[3], (a)[4], (a)[5], (a)[6], (a)[7]
typedef void (*Kernel)(EIGHT_LONGS, EIGHT_LONGS, EIGHT_LONGS);

typedef struct {
    Kernel kernel;
    const long *arguments;
    long free_places, helpers; // how many more threads may join, and how many are in the kernel
    long invited, threads;     // how many threads the caller has woken, and the most in all
    atomic_long taken, done;   // pieces, counted through all of the kernel's loops
} Call;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t call_opened = PTHREAD_COND_INITIALIZER, progress = PTHREAD_COND_INITIALIZER;
static Call *open_call;
static long pool_size;
static atomic_long total_flops;

enum { MOST_BUFFERS = 16 };
typedef struct {
    real *at;
    long count;
} Buffer;

static _Thread_local Call *call;
static _Thread_local bool is_helper;
static _Thread_local long loop_start, loop_end, buffers_in_use;
static _Thread_local Buffer buffers[MOST_BUFFERS];
static pthread_key_t thread_exit;
_Thread_local long thread_flops;

static long take_piece(void) {
    buffers_in_use = 0;
    long piece = call->taken;
    while (piece < loop_end)
        if (atomic_compare_exchange_weak(&call->taken, &piece, piece + 1))
            return piece - loop_start;
    return -1;
}

long first_piece(long count) {
    loop_start = loop_end;
    loop_end += count;
    // Waking a thread takes time, so the caller wakes no more of them than there are pieces for.
    for (; !is_helper && call->invited < min(count, call->threads) - 1; call->invited++)
        pthread_cond_signal(&call_opened);
    if (call->done < loop_start) {
        pthread_mutex_lock(&lock);
        while (call->done < loop_start) pthread_cond_wait(&progress, &lock);
        pthread_mutex_unlock(&lock);
    }
    return take_piece();
}

long next_piece(void) {
    if (++call->done == loop_end) {
        pthread_mutex_lock(&lock);
        pthread_mutex_unlock(&lock); // A thread that saw the loop unfinished is now asleep.
        pthread_cond_broadcast(&progress);
    }
    return take_piece();
}

real *scratch(long count) {
    Buffer *buffer = &buffers[buffers_in_use++];
    if (buffer->count < count) {
        free(buffer->at);
        buffer->count = count;
        if (posix_memalign((void **)&buffer->at, 64, count * sizeof(real))) {
            fputs("Error: out of memory. Give the run more, or lower its batch size.\n", stderr);
            abort();
        }
        pthread_setspecific(thread_exit, buffers);
    }
    return buffer->at;
}

void share_sum(long count, long size, const real *parts, real *total) {
    enum { STRETCH = 4096 };
    SHARE(piece, ceil_div(size, STRETCH)) {
        long first = piece * STRETCH, length = min(STRETCH, size - first);
        copy(length, parts + first, total + first);
        for (long p = 1; p < count; p++) add(length, parts + p * size + first, total + first);
    }
}

// On x86, numbers under 1e-38 count as zero in a kernel. Intel's cores are very slow with them, and
// the gradients of a model that has fitted its data are full of them.
static void take_part(Call *joined) {
    call = joined;
    loop_end = thread_flops = 0;
#ifdef __x86_64__
    enum { FLUSH_DENORMALS = 0x8040 };
    unsigned control = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr(control | FLUSH_DENORMALS);
#endif
    const long *a = call->arguments;
    call->kernel(EIGHT_FROM(a), EIGHT_FROM(a + 8), EIGHT_FROM(a + 16));
#ifdef __x86_64__
    __builtin_ia32_ldmxcsr(control);
#endif
    total_flops += thread_flops;
}

static void *help(void *unused) {
    is_helper = true;
    pthread_mutex_lock(&lock);
    while (true) {
        while (!open_call || !open_call->free_places) pthread_cond_wait(&call_opened, &lock);
        Call *joined = open_call;
        joined->free_places--;
        joined->helpers++;
        pthread_mutex_unlock(&lock);
        take_part(joined);
        pthread_mutex_lock(&lock);
        joined->free_places = 0; // No piece is left to take.
        if (!--joined->helpers) pthread_cond_broadcast(&progress);
    }
    return unused;
}

// Run a kernel with 24 arguments on this thread and on up to `threads - 1` others.
void run(Kernel kernel, const long *arguments, long threads) {
    Call own = {
        .kernel = kernel, .arguments = arguments, .free_places = threads - 1, .threads = threads};
    pthread_mutex_lock(&lock);
    for (pthread_t id; pool_size < threads - 1 && !pthread_create(&id, NULL, help, NULL);)
        pool_size++;
    if (!open_call) open_call = &own; // If another caller has the pool, this one works alone.
    pthread_mutex_unlock(&lock);

    take_part(&own);

    pthread_mutex_lock(&lock);
    if (open_call == &own) open_call = NULL;
    while (own.helpers) pthread_cond_wait(&progress, &lock);
    pthread_mutex_unlock(&lock);
}

long lanes(void) { return LANES; }
long flops(void) { return total_flops; }

static void free_buffers(void *of_thread) {
    FOR(i, MOST_BUFFERS) free(((Buffer *)of_thread)[i].at);
}

// A forked process inherits none of the pool's threads.
static void forget_pool(void) {
    pthread_mutex_init(&lock, NULL);
    pthread_cond_init(&call_opened, NULL);
    pthread_cond_init(&progress, NULL);
    open_call = NULL;
    pool_size = 0;
}

__attribute__((constructor)) static void set_up(void) {
    pthread_key_create(&thread_exit, free_buffers);
    pthread_atfork(NULL, NULL, forget_pool);
}
