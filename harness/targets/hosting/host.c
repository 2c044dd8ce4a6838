/* Serves calls of the kernels that it is linked with. It reads requests from standard input until that closes.

   A request is a `struct request`, then its words, then the start and size of each guard, then the memory that the
   operands lie in. The reply is that memory again, and 16 bytes of returned value. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#ifndef __has_feature
#define __has_feature(name) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
void __asan_poison_memory_region(void const volatile *, size_t);
void __asan_unpoison_memory_region(void const volatile *, size_t);
#else
#define __asan_poison_memory_region(start, size) ((void)0)
#define __asan_unpoison_memory_region(start, size) ((void)0)
#endif

enum { FENCE = 1 << 24, PAGE = 1 << 16, BROKEN = 70 };

struct request {
    int64_t entry, microseconds, words, guards, bytes;
};

void samebits_call(int64_t entry, char *memory, int64_t *words, void *returned);

static void receive(void *into, int64_t size) {
    for (ssize_t got; size > 0; size -= got, into = (char *)into + got)
        if ((got = read(0, into, size)) <= 0) _exit(0);
}

static void reply(const void *from, int64_t size) {
    for (ssize_t put; size > 0; size -= put, from = (const char *)from + put)
        if ((put = write(1, from, size)) <= 0) _exit(BROKEN);
}

/* Room between pages that cannot be touched. */
static char *room_for(int64_t size) {
    static char *room;
    static int64_t capacity;
    if (size > capacity) {
        if (room) munmap(room - FENCE, capacity + 2 * FENCE);
        capacity = (size + PAGE - 1) / PAGE * PAGE;
        room = mmap(0, capacity + 2 * FENCE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (room == MAP_FAILED || mprotect(room += FENCE, capacity, PROT_READ | PROT_WRITE)) _exit(BROKEN);
    }
    return room;
}

int main(void) {
    reply("ready", 5);
    for (;;) {
        struct request request;
        char returned[16] = {0};
        receive(&request, sizeof request);
        int64_t count = request.words + 2 * request.guards;
        int64_t words[count + 1], *guards = words + request.words;
        char *memory = room_for(request.bytes);
        receive(words, count * sizeof *words);
        receive(memory, request.bytes);
        if (request.microseconds) {
            struct itimerval limit = {{0, 0}, {request.microseconds / 1000000, request.microseconds % 1000000}};
            setitimer(ITIMER_PROF, &limit, 0);
        }
        for (int64_t n = 0; n < request.guards; n++)
            __asan_poison_memory_region(memory + guards[2 * n], guards[2 * n + 1]);
        samebits_call(request.entry, memory, words, returned);
        __asan_unpoison_memory_region(memory, request.bytes);
        reply(memory, request.bytes);
        reply(returned, sizeof returned);
    }
}
