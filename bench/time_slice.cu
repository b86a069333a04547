// The driver's quantum and switching cost, from two processes that each keep the GPU busy.
// A kernel that reads the clock in a loop sees the other process's turns as gaps.
#include <algorithm>
#include <cstdio>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

constexpr int TURNS = 200;
constexpr unsigned long long GAP_NS = 50000, PATIENCE_NS = 8000000000ULL;

struct turns {
    int count;
    unsigned long long running_ns[TURNS], away_ns[TURNS];
};

__device__ unsigned long long clock_ns() {
    unsigned long long ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
    return ns;
}

// Every SM is full, since saving their state is a part of the cost. One thread takes the times.
__global__ void watch(turns *seen, volatile int *done) {
    if (blockIdx.x > 0 || threadIdx.x > 0) {
        while (!*done) __nanosleep(1000);
        return;
    }
    unsigned long long first = clock_ns(), resumed = first, last = first;
    int count = 0;
    while (count < TURNS && last - first < PATIENCE_NS) {
        unsigned long long now = clock_ns();
        if (now - last > GAP_NS) {
            seen->running_ns[count] = last - resumed;
            seen->away_ns[count++] = now - last;
            resumed = now;
        }
        last = now;
    }
    seen->count = count;
    *done = 1;
}

static double median_us(const unsigned long long *ns, int count) {
    std::vector<unsigned long long> sorted(ns, ns + count);
    std::sort(sorted.begin(), sorted.end());
    return static_cast<double>(sorted[count / 2]) / 1000;
}

int main() {
    pid_t child = fork();
    turns *on_gpu, seen;
    int *done, sms = 0;
    cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0);
    cudaMalloc(&on_gpu, sizeof *on_gpu);
    cudaMalloc(&done, sizeof *done);
    cudaMemset(done, 0, sizeof *done);
    watch<<<2 * sms, 1024>>>(on_gpu, done);
    cudaError_t status = cudaMemcpy(&seen, on_gpu, sizeof seen, cudaMemcpyDeviceToHost);
    if (child == 0) return 0;
    waitpid(child, nullptr, 0);
    if (status != cudaSuccess || seen.count < TURNS / 2) {
        fprintf(stderr, "%s\n",
                status != cudaSuccess ? cudaGetErrorString(status)
                                      : "the two processes did not take turns; is MPS running?");
        return 1;
    }
    // A gap is the other's turn and two switches.
    double quantum_us = median_us(seen.running_ns, seen.count);
    double switch_us = (median_us(seen.away_ns, seen.count) - quantum_us) / 2;
    printf("time-slice:quantum=%.0fus,switch=%.0fus\n", quantum_us, switch_us);
}
