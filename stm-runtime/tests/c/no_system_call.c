/* Runs transactions under a seccomp filter that kills this process for any system call but its exit. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "harness.h"

static long counter;

static void count(TM_ARGDECL_ALONE) {
    TM_BEGIN();
    TM_SHARED_WRITE(counter, TM_SHARED_READ(counter) + 1);
    TM_END();
}

static void work(TM_ARGDECL long id) {
    struct sock_filter only_exit[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    struct sock_fprog filter = {sizeof only_exit / sizeof *only_exit, only_exit};
    while (id != 0) pause();
    count(TM_ARG_ALONE); /* The first transaction allocates the logs. */
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
    for (int i = 0; i < 1000; i++) count(TM_ARG_ALONE);
    _exit(counter != 1001);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    run_threads(work, atoi(argv[1]));
    return 1;
}
