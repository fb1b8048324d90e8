// tickgate @VERSION@: an exact rate limiter that needs no heap, libc, floats, atomics or globals.
// SPDX-License-Identifier: MIT OR Apache-2.0
// Generated from ffi/src and ffi/header. Edit those, not this file.
//
//     static tickgate_token_bucket bucket;
//     tickgate_token_bucket_init(&bucket, 10, TICKGATE_SECOND, 0);
//
//     bool allowed = false;
//     tickgate_token_bucket_allow(&bucket, 1, now_ns, &allowed);
//
// Each algorithm is a type of its own, and the smallest limiter. A type whose name ends in _table
// applies one to each of a few keys. tickgate_limiter applies a policy of several rules, with
// bookings and blocks; tickgate_keyed does so for each of many keys.
// tickgate_pool limits work in flight, and not a rate.
//
// Calls are tickgate_<type>_<verb>(self, inputs, outputs). Outputs are written only with
// TICKGATE_OK, and a call with a bad argument changes nothing.
//
// Times are nanoseconds from any origin, up to 2^63 - 1. A limiter never goes back: a call with an
// earlier time than one before it is decided at the later one.
//
// The contract. A null or misaligned pointer is an error, as is a struct that is zeroed or of
// another type; only an empty input array may be null. The library cannot check these:
//
// - A pointer has as much memory behind it as its type or its length says. Text ends with a NUL.
//   Every `size` and `length` is in bytes.
// - Outputs, storage, and the struct that `init` or `parse` fills may be uninitialised. Every byte
//   of any other argument must be set: each field of a rule, and any padding in a key.
// - An opaque struct is zeroed, as a static one is, or else only the library has written to it. If
//   `init` fails on an uninitialised one, it is still uninitialised. You may move one, but do not
//   use two copies of one that keeps storage.
// - What a call may write overlaps no other argument, and nothing else uses it during the call. To
//   share a limiter or a clock with an interrupt handler or another task, lock around each call.
// - What `init` keeps (storage, caps, a policy) stays in place and is left alone for as long as the
//   limiter is used, or until `set_policy` gives it another policy. There is nothing to free.
// - A pool stays in place, and is not started again, while any of its slots is taken. To release a
//   slot writes to its pool.

#ifndef TICKGATE_H
#define TICKGATE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TICKGATE_VERSION "@VERSION@"
#define TICKGATE_VERSION_MAJOR @MAJOR@
#define TICKGATE_VERSION_MINOR @MINOR@
#define TICKGATE_VERSION_PATCH @PATCH@

// Lengths of time, in nanoseconds.
#define TICKGATE_MICROSECOND UINT64_C(1000)
#define TICKGATE_MILLISECOND UINT64_C(1000000)
#define TICKGATE_SECOND UINT64_C(1000000000)
#define TICKGATE_MINUTE (60 * TICKGATE_SECOND)
#define TICKGATE_HOUR (60 * TICKGATE_MINUTE)
#define TICKGATE_DAY (24 * TICKGATE_HOUR)
#define TICKGATE_WEEK (7 * TICKGATE_DAY)
#define TICKGATE_MONTH (30 * TICKGATE_DAY)
#define TICKGATE_YEAR (365 * TICKGATE_DAY)

// The `retry_after_ns` of a call that no wait would admit.
#define TICKGATE_NEVER UINT64_MAX

// Enough alignment for any struct here, and for storage. An array of uint64_t has what it needs.
#define TICKGATE_ALIGNMENT 8

// The uint64_t words of state that a rule takes. For the default slices, give 10.
#define TICKGATE_TOKEN_BUCKET_WORDS 2
#define TICKGATE_LEAKY_BUCKET_WORDS 2
#define TICKGATE_FIXED_WINDOW_WORDS 2
#define TICKGATE_SLIDING_WINDOW_WORDS(slices) (2 * (slices) + 4)
#define TICKGATE_SLIDING_LOG_WORDS(limit) (2 * (limit) + 2)
#define TICKGATE_SLIDING_COUNTER_WORDS 3
// A fixed window with a lockout. For a calendar alone, TICKGATE_FIXED_WINDOW_WORDS is enough.
#define TICKGATE_EXTENDED_WINDOW_WORDS 3

// The words of storage for a policy whose rules take `rule_words` together:
//
//     static uint64_t storage[TICKGATE_KEYED_WORDS(TICKGATE_SLIDING_LOG_WORDS(3), 16)];
#define TICKGATE_LIMITER_WORDS(rule_words) ((rule_words) + 1)
#define TICKGATE_KEYED_WORDS(rule_words, keys) (((rule_words) + 4) * (keys))

// The words of storage for a table of one algorithm:
//
//     static uint64_t storage[TICKGATE_TABLE_WORDS(TICKGATE_TOKEN_BUCKET_WORDS, 16)];
#define TICKGATE_TABLE_WORDS(rule_words, keys) (((rule_words) + 2) * (keys))

// Enough bytes for any snapshot of `rules` rules that take `rule_words` together. `keys` is a
// table's capacity, and otherwise 1.
#define TICKGATE_SNAPSHOT_SIZE(rules, rule_words, keys)               \
    (27 + 46 * (rules) + ((rule_words) < 62 ? 4 * (rule_words) : 248) \
     + (24 + 16 * (rules) + 8 * (rule_words)) * (keys))
