// The token bucket that firmware usually has: 32 bits, a millisecond tick, and no checks.
//
// It is the yardstick for size and speed. It is exact only while burst * period fits 32 bits.

#ifndef PLAIN_H
#define PLAIN_H

#include <stdbool.h>
#include <stdint.h>

struct plain_bucket {
    // A token is `period_ms` credits, and each millisecond brings `limit` of them.
    uint32_t limit, period_ms, capacity, credits, last_ms;
};

void plain_init(struct plain_bucket *bucket, uint32_t limit, uint32_t period_ms, uint32_t burst);
bool plain_allow(struct plain_bucket *bucket, uint32_t cost, uint32_t now_ms);

#endif
