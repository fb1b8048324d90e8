#include "plain.h"

void plain_init(struct plain_bucket *bucket, uint32_t limit, uint32_t period_ms, uint32_t burst) {
    *bucket = (struct plain_bucket){limit, period_ms, burst * period_ms, burst * period_ms, 0};
}

bool plain_allow(struct plain_bucket *bucket, uint32_t cost, uint32_t now_ms) {
    uint64_t credits = bucket->credits + (uint64_t)(now_ms - bucket->last_ms) * bucket->limit;
    bucket->credits = credits < bucket->capacity ? (uint32_t)credits : bucket->capacity;
    bucket->last_ms = now_ms;
    uint32_t price = cost * bucket->period_ms;
    if (price > bucket->credits) return false;
    bucket->credits -= price;
    return true;
}
