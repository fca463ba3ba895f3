// Tells ThreadSanitizer of `ordered depend`, which Archer does not. Each iteration of two loops has a place to signal on.
void __tsan_acquire(void *), __tsan_release(void *);
void __real___kmpc_doacross_wait(void *, int, const long *), __real___kmpc_doacross_post(void *, int, const long *);

static char places[256][256];

void __wrap___kmpc_doacross_wait(void *place, int thread, const long *iteration) {
    __real___kmpc_doacross_wait(place, thread, iteration);
    __tsan_acquire(&places[iteration[0] & 255][iteration[1] & 255]);
}

void __wrap___kmpc_doacross_post(void *place, int thread, const long *iteration) {
    __tsan_release(&places[iteration[0] & 255][iteration[1] & 255]);
    __real___kmpc_doacross_post(place, thread, iteration);
}
