// What the driver's management library knows of the card. A run can do without all of it.
#ifndef SF_GPU_BACKEND_CUDA_NVML_H
#define SF_GPU_BACKEND_CUDA_NVML_H

#include <stdbool.h>

typedef struct sf_nvml sf_nvml;

// NULL if the library is missing or does not know the card. The other functions take that.
sf_nvml *sf_nvml_open(const char *bus_id);

// How many other processes compute on the card; 0 if it cannot tell.
int sf_nvml_other_processes(const sf_nvml *nvml);

// Subscribes to the card's errors, whichever process causes them. False if it cannot.
bool sf_nvml_listen(sf_nvml *nvml);

// Once subscribed: waits for the next error, and gives its Xid; 0 if none came, -1 on a failure.
int sf_nvml_next_error(const sf_nvml *nvml, unsigned timeout_ms);

void sf_nvml_close(sf_nvml *nvml);

#endif
