// tickgate 0.1.0: an exact rate limiter that needs no heap, libc, floats, atomics or globals.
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

#define TICKGATE_VERSION "0.1.0"
#define TICKGATE_VERSION_MAJOR 0
#define TICKGATE_VERSION_MINOR 1
#define TICKGATE_VERSION_PATCH 0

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

// sizeof(tickgate_clock)
#define TICKGATE_CLOCK_SIZE (8 * 8)

// sizeof(tickgate_token_bucket)
#define TICKGATE_TOKEN_BUCKET_SIZE (8 * 8)

// sizeof(tickgate_leaky_bucket)
#define TICKGATE_LEAKY_BUCKET_SIZE (8 * 8)

// sizeof(tickgate_fixed_window)
#define TICKGATE_FIXED_WINDOW_SIZE (8 * 8)

// sizeof(tickgate_sliding_window)
#define TICKGATE_SLIDING_WINDOW_SIZE (12 * 8)

// sizeof(tickgate_sliding_log)
#define TICKGATE_SLIDING_LOG_SIZE (8 * 8)

// sizeof(tickgate_sliding_counter)
#define TICKGATE_SLIDING_COUNTER_SIZE (8 * 8)

// The most rules, and so the most units, in a policy.
#define TICKGATE_MAX_RULES 8

// sizeof(tickgate_policy)
#define TICKGATE_POLICY_SIZE (128 * 8)

// A fixed window's flag: windows open on multiples of the period from timestamp 0.
#define TICKGATE_ALIGNED 1

// A sliding window's flag: count one more slice back, so that no period holds more than the limit.
#define TICKGATE_STRICT 2

// An extended window's flag: windows are the calendar's days, weeks from Monday, months or years, and
// timestamps are Unix time. The period is TICKGATE_DAY, TICKGATE_WEEK, TICKGATE_MONTH or TICKGATE_YEAR.
#define TICKGATE_CALENDAR 4

// sizeof(tickgate_extended_window)
#define TICKGATE_EXTENDED_WINDOW_SIZE (8 * 8)

// sizeof(tickgate_limiter)
#define TICKGATE_LIMITER_SIZE (8 * 8)

// sizeof(tickgate_keyed)
#define TICKGATE_KEYED_SIZE (24 * 8)

// sizeof(tickgate_token_bucket_table)
#define TICKGATE_TOKEN_BUCKET_TABLE_SIZE (12 * 8)

// sizeof(tickgate_extended_window_table)
#define TICKGATE_EXTENDED_WINDOW_TABLE_SIZE (12 * 8)

// sizeof(tickgate_pool)
#define TICKGATE_POOL_SIZE (48 * 8)

// sizeof(tickgate_slot)
#define TICKGATE_SLOT_SIZE (6 * 8)

// TICKGATE_OK, or why a call did nothing. A denial is not an error.
enum tickgate_result
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // ok
    TICKGATE_OK = 0,
    // a pointer is null
    TICKGATE_ERROR_NULL = 1,
    // a pointer is misaligned
    TICKGATE_ERROR_MISALIGNED = 2,
    // the struct was not initialised
    TICKGATE_ERROR_UNINITIALIZED = 3,
    // a buffer is too short, or its size is impossible
    TICKGATE_ERROR_SIZE = 4,
    // an enum has an unknown value
    TICKGATE_ERROR_ENUM = 5,
    // a flag or field is not one of this algorithm
    TICKGATE_ERROR_OPTION = 6,
    // text is not UTF-8
    TICKGATE_ERROR_UTF8 = 7,
    // policy text is malformed
    TICKGATE_ERROR_SYNTAX = 8,
    // a timestamp is over 2^63 - 1 ns
    TICKGATE_ERROR_TIMESTAMP = 9,
    // a cost is 10^15 or more
    TICKGATE_ERROR_COST = 10,
    // a limit is 10^15 or more
    TICKGATE_ERROR_LIMIT = 11,
    // a period must be 1 ns to 100 years
    TICKGATE_ERROR_PERIOD = 12,
    // a burst must be 1 to 10^15 - 1, and refill in 100 years
    TICKGATE_ERROR_BURST = 13,
    // slices must be 1 to 1,000, each at least 1 ns
    TICKGATE_ERROR_SLICES = 14,
    // caps must be under 10^15, and 1 to 24 in number, dividing slices
    TICKGATE_ERROR_CAPS = 15,
    // only one rule may have several caps
    TICKGATE_ERROR_CAP_CYCLES = 16,
    // a log's limit is over 100,000: use a strict sliding window
    TICKGATE_ERROR_LOG_LIMIT = 17,
    // a wait or a block is over 100 years
    TICKGATE_ERROR_DURATION = 18,
    // a policy must have 1 to 8 rules
    TICKGATE_ERROR_RULE_COUNT = 19,
    // the policy has no such rule
    TICKGATE_ERROR_RULE_INDEX = 20,
    // a unit's name is malformed
    TICKGATE_ERROR_UNIT_NAME = 21,
    // the policy has no such unit
    TICKGATE_ERROR_UNKNOWN_UNIT = 22,
    // give one cost for each unit of the policy
    TICKGATE_ERROR_COST_COUNT = 23,
    // the table is full
    TICKGATE_ERROR_FULL = 24,
    // a clock needs a frequency above 0, and 1 to 32 bits
    TICKGATE_ERROR_CLOCK = 25,
    // not a snapshot
    TICKGATE_ERROR_NOT_A_SNAPSHOT = 26,
    // the snapshot needs a newer tickgate
    TICKGATE_ERROR_SNAPSHOT_NEWER = 27,
    // the snapshot is cut short
    TICKGATE_ERROR_SNAPSHOT_TRUNCATED = 28,
    // the snapshot is damaged
    TICKGATE_ERROR_SNAPSHOT_DAMAGED = 29,
    // the snapshot has another policy
    TICKGATE_ERROR_SNAPSHOT_POLICY = 30,
    // the limiter cannot hold the snapshot
    TICKGATE_ERROR_SNAPSHOT_NO_ROOM = 31,
    // an argument is invalid
    TICKGATE_ERROR_OTHER = 32,
    // a lockout must be 1 ns to 100 years
    TICKGATE_ERROR_LOCKOUT = 33,
    // a calendar's period must be day, week, month or year
    TICKGATE_ERROR_CALENDAR_PERIOD = 34,
    // an offset or a start day needs a calendar, and a calendar cannot be aligned
    TICKGATE_ERROR_CALENDAR_OPTION = 35,
    // an offset must be -14:00 to +14:00
    TICKGATE_ERROR_OFFSET = 36,
    // a start day must be 1 to 31, and is only for a month
    TICKGATE_ERROR_START_DAY = 37,
    // the new policy must be another struct than the one in use
    TICKGATE_ERROR_POLICY_IN_USE = 38,
    // a pool's limit must be at most 1,000,000, and min_limit 1 to max_limit
    TICKGATE_ERROR_POOL_LIMIT = 39,
    // the slot was not acquired, is released already, or is a copy
    TICKGATE_ERROR_NO_SLOT = 40,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum tickgate_result tickgate_result;
#else
typedef int32_t tickgate_result;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Why a call was denied.
enum tickgate_reason
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // It was allowed.
    TICKGATE_REASON_NONE = 0,
    // A rule has too little left, for now.
    TICKGATE_REASON_LIMIT = 1,
    // The key is blocked, or booked ahead.
    TICKGATE_REASON_CLOSED = 2,
    // No wait would admit this cost.
    TICKGATE_REASON_NEVER = 3,
    // The key is new, and the table has no room for it.
    TICKGATE_REASON_FULL = 4,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum tickgate_reason tickgate_reason;
#else
typedef uint32_t tickgate_reason;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// The algorithm of a rule.
enum tickgate_algorithm
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    TICKGATE_TOKEN_BUCKET = 0,
    TICKGATE_LEAKY_BUCKET = 1,
    TICKGATE_FIXED_WINDOW = 2,
    TICKGATE_SLIDING_WINDOW = 3,
    TICKGATE_SLIDING_LOG = 4,
    TICKGATE_SLIDING_COUNTER = 5,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum tickgate_algorithm tickgate_algorithm;
#else
typedef uint32_t tickgate_algorithm;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What a full table does with a new key when it finds no idle one.
enum tickgate_on_full
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // Forget the least used of a few keys, blocked and booked ones last.
    TICKGATE_ON_FULL_EVICT = 0,
    // Deny it with TICKGATE_REASON_FULL. `charge` and `block` return TICKGATE_ERROR_FULL.
    TICKGATE_ON_FULL_DENY = 1,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum tickgate_on_full tickgate_on_full;
#else
typedef uint32_t tickgate_on_full;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// How the work in a slot ended. Only an automatic limit learns from it.
enum tickgate_outcome
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // It was done, and its latency counts.
    TICKGATE_OUTCOME_OK = 0,
    // It timed out, or what it called said that it is overloaded.
    TICKGATE_OUTCOME_OVERLOADED = 1,
    // It failed for another reason, or was cancelled. This teaches nothing.
    TICKGATE_OUTCOME_IGNORED = 2,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum tickgate_outcome tickgate_outcome;
#else
typedef uint32_t tickgate_outcome;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Turns a wrapping tick counter into timestamps, without drift at any frequency.
typedef struct tickgate_clock {
    uint64_t opaque[8];
} tickgate_clock;

// A bucket that starts full, holds `burst` and refills continuously.
typedef struct tickgate_token_bucket {
    uint64_t opaque[8];
} tickgate_token_bucket;

// A verdict, and the state after the call. Waits run from the call's `now_ns`.
typedef struct tickgate_decision {
    // Whether the call may go ahead: after `delay_ns`, if it was a booking.
    bool allowed;
    // The index of the rule that denies longest or, if none denies, has least left.
    uint8_t rule;
    // 0.
    uint16_t reserved;
    // Why it was denied.
    tickgate_reason reason;
    // The largest cost that would be admitted next: the least that any rule has left.
    uint64_t remaining;
    // If denied, the least wait after which the same call is admitted, or TICKGATE_NEVER. Else 0.
    uint64_t retry_after_ns;
    // The wait until the state is as good as new.
    uint64_t reset_after_ns;
    // If a booking, the wait until its turn. Else 0.
    uint64_t delay_ns;
    // If allowed, the time of the charge, which `refund` takes as `charged_at_ns`. Else 0.
    uint64_t at_ns;
} tickgate_decision;

// The state under one rule.
typedef struct tickgate_status {
    // The rule's limit.
    uint64_t limit;
    // The rule's period.
    uint64_t period_ns;
    // What still counts, rounded up. For a bucket, what has yet to refill or drain.
    uint64_t used;
    // The largest cost that the rule would admit. 0 during a block or a booking.
    uint64_t remaining;
    // The wait until any block or booking has ended and this rule counts nothing.
    uint64_t reset_after_ns;
    // The wait until a block or the last booking ends, or 0.
    uint64_t closed_for_ns;
} tickgate_status;

// Spaces calls evenly: each waits until all that was charged before it has drained.
typedef struct tickgate_leaky_bucket {
    uint64_t opaque[8];
} tickgate_leaky_bucket;

// Counts up to the limit in a window one period long, then starts again from zero.
typedef struct tickgate_fixed_window {
    uint64_t opaque[8];
} tickgate_fixed_window;

// Cuts the period into aligned slices, and counts the latest of them.
typedef struct tickgate_sliding_window {
    uint64_t opaque[12];
} tickgate_sliding_window;

// Remembers each charge for exactly one period.
typedef struct tickgate_sliding_log {
    uint64_t opaque[8];
} tickgate_sliding_log;

// Estimates the last period from two aligned windows, weighing the earlier by its overlap.
typedef struct tickgate_sliding_counter {
    uint64_t opaque[8];
} tickgate_sliding_counter;

// One to eight rules. A call is admitted only if every rule admits it, and then all are charged.
//
// Any number of limiters may share one policy.
typedef struct tickgate_policy {
    uint64_t opaque[128];
} tickgate_policy;

// One limit of a policy. Every field is read, so set to 0 whatever you do not need.
typedef struct tickgate_rule {
    // The amount in each period.
    uint64_t limit;
    // 1 ns to 100 years.
    uint64_t period_ns;
    // 0 is the token bucket.
    tickgate_algorithm algorithm;
    // TICKGATE_ALIGNED for a fixed window, or TICKGATE_STRICT for a sliding window.
    uint32_t flags;
    // What a token bucket holds. 0 means `limit`.
    uint64_t burst;
    // What the rule counts, such as "bytes". NULL means "requests".
    const char *unit;
    // The most that each slice of a sliding window may hold. The caps repeat.
    const uint64_t *caps;
    // 0 to 24, dividing `slices`.
    uint32_t cap_count;
    // A sliding window's slices, up to 1,000. 0 means 10.
    uint32_t slices;
    // Must be 0.
    uint64_t reserved;
} tickgate_rule;

// What a policy holds and needs.
typedef struct tickgate_policy_info {
    // The number of rules.
    uint32_t rule_count;
    // The number of different units that they count.
    uint32_t unit_count;
    // The sum of the rules' words, for TICKGATE_LIMITER_WORDS and the like.
    uint32_t rule_words;
    // 0.
    uint32_t reserved;
} tickgate_policy_info;

// One rule of a policy.
typedef struct tickgate_rule_info {
    // The amount in each period.
    uint64_t limit;
    // For a calendar's month this is 30 days, and for its year 365.
    uint64_t period_ns;
    // A window with a calendar or a lockout is TICKGATE_FIXED_WINDOW.
    tickgate_algorithm algorithm;
    // 0.
    uint32_t reserved;
    // What the rule counts, such as "requests". It ends with a NUL.
    char unit[24];
} tickgate_rule_info;

// A rule that may have a calendar or a lockout, if it is a fixed window. Set to 0 whatever you do not need.
typedef struct tickgate_extended_rule {
    // Its `flags` may also be TICKGATE_CALENDAR.
    struct tickgate_rule rule;
    // The charge that uses up the limit makes the window last at least this long from then. 0 means none.
    uint64_t lockout_ns;
    // How far a calendar is ahead of UTC, from -840 to 840. It does not follow summer time.
    int32_t offset_minutes;
    // The day on which a calendar's month starts, up to 31, or its last if it is shorter. 0 means 1.
    uint32_t start_day;
} tickgate_extended_rule;

// A fixed window that follows the calendar, has a lockout, or both.
typedef struct tickgate_extended_window {
    uint64_t opaque[8];
} tickgate_extended_window;

// A policy for one caller, with bookings and blocks.
typedef struct tickgate_limiter {
    uint64_t opaque[8];
} tickgate_limiter;

// A policy for each of many keys. A key is any bytes, and takes the same room at any length.
//
// Its calls are those of tickgate_limiter, for one key. It takes back idle keys as new ones arrive.
typedef struct tickgate_keyed {
    uint64_t opaque[24];
} tickgate_keyed;

// What a keyed limiter holds, and has done so far.
typedef struct tickgate_stats {
    // The most keys that its storage holds.
    uint64_t capacity;
    // Keys held now, including idle ones that have not yet been taken back.
    uint64_t keys;
    // Calls admitted.
    uint64_t admissions;
    // Calls denied, for any reason.
    uint64_t denials;
    // Keys forgotten while they were not idle.
    uint64_t evictions;
    // New keys turned away by a full table.
    uint64_t refusals;
} tickgate_stats;

// A token bucket for each of a few keys, with no policy. A key is a number, such as an address.
//
// A call may read every key. A new one takes the place of any that is idle.
typedef struct tickgate_token_bucket_table {
    uint64_t opaque[12];
} tickgate_token_bucket_table;

// Like tickgate_token_bucket_table, of windows that follow the calendar, have a lockout, or both.
typedef struct tickgate_extended_window_table {
    uint64_t opaque[12];
} tickgate_extended_window_table;

// A limit on how much work runs at once. It must stay in place while any of its slots is taken.
typedef struct tickgate_pool {
    uint64_t opaque[48];
} tickgate_pool;

// One piece of work's hold on a pool. It is released where it was taken: a copy of it is not a slot.
typedef struct tickgate_slot {
    uint64_t opaque[6];
} tickgate_slot;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The version of the library, to compare with the header's TICKGATE_VERSION.
const char *tickgate_version(void);

// A result in words, for any number. The text is static.
const char *tickgate_result_text(tickgate_result result);

// Starts a clock for a counter `bits` wide (1 to 32) that counts up `hertz` times a second.
tickgate_result tickgate_clock_init(struct tickgate_clock *clock, uint32_t hertz, uint32_t bits);

// The time at which the counter read `ticks`, from when it first read 0.
//
// Call it at least once in each wrap of the counter, and with readings in order: it takes every
// change as a step forward. Bits past the counter's width are ignored.
tickgate_result tickgate_clock_timestamp(struct tickgate_clock *clock, uint32_t ticks, uint64_t *now_ns);

// Starts a full bucket that gains `limit` in each period. A `burst` of 0 means `limit`.
tickgate_result tickgate_token_bucket_init(struct tickgate_token_bucket *limiter,
                                           uint64_t limit,
                                           uint64_t period_ns,
                                           uint64_t burst);

// Charges `cost` if it fits, and says whether it did.
tickgate_result tickgate_token_bucket_allow(struct tickgate_token_bucket *limiter,
                                            uint64_t cost,
                                            uint64_t now_ns,
                                            bool *allowed);

// Like `allow`, with what is left and how long to wait.
tickgate_result tickgate_token_bucket_check(struct tickgate_token_bucket *limiter,
                                            uint64_t cost,
                                            uint64_t now_ns,
                                            struct tickgate_decision *decision);

// The verdict of `check`, with nothing charged or changed.
tickgate_result tickgate_token_bucket_peek(const struct tickgate_token_bucket *limiter,
                                           uint64_t cost,
                                           uint64_t now_ns,
                                           struct tickgate_decision *decision);

// Charges `cost` whatever is left, going into debt if need be.
tickgate_result tickgate_token_bucket_charge(struct tickgate_token_bucket *limiter,
                                             uint64_t cost,
                                             uint64_t now_ns);

// Gives back `cost` that was charged at `charged_at_ns`, if it still counts.
tickgate_result tickgate_token_bucket_refund(struct tickgate_token_bucket *limiter,
                                             uint64_t cost,
                                             uint64_t charged_at_ns,
                                             uint64_t now_ns);

// Forgets every charge.
tickgate_result tickgate_token_bucket_reset(struct tickgate_token_bucket *limiter, uint64_t now_ns);

// What is used and what is left.
tickgate_result tickgate_token_bucket_status(const struct tickgate_token_bucket *limiter,
                                             uint64_t now_ns,
                                             struct tickgate_status *status);

// The length of a snapshot taken now. TICKGATE_SNAPSHOT_SIZE bounds it at compile time.
tickgate_result tickgate_token_bucket_snapshot_length(const struct tickgate_token_bucket *limiter,
                                                      size_t *length);

// Writes a snapshot to the start of `buffer`, and gives its length.
tickgate_result tickgate_token_bucket_snapshot(const struct tickgate_token_bucket *limiter,
                                               void *buffer,
                                               size_t size,
                                               size_t *length);

// Replaces all state with a snapshot of the same rules, taken on the same clock.
tickgate_result tickgate_token_bucket_restore(struct tickgate_token_bucket *limiter,
                                              const void *snapshot,
                                              size_t length);

// Like `restore`, on a clock that started again: `elapsed_ns` after the last call before
// the snapshot, it reads `now_ns`.
tickgate_result tickgate_token_bucket_resume(struct tickgate_token_bucket *limiter,
                                             const void *snapshot,
                                             size_t length,
                                             uint64_t elapsed_ns,
                                             uint64_t now_ns);

// Like `restore`, for a snapshot of any rules. What is used, and any lockout, comes with it.
tickgate_result tickgate_token_bucket_restore_carrying(struct tickgate_token_bucket *limiter,
                                                       const void *snapshot,
                                                       size_t length);

// Like `resume`, for a snapshot of any rules. Use it if an update may have changed a limit.
tickgate_result tickgate_token_bucket_resume_carrying(struct tickgate_token_bucket *limiter,
                                                      const void *snapshot,
                                                      size_t length,
                                                      uint64_t elapsed_ns,
                                                      uint64_t now_ns);

// Starts an empty bucket that drains `limit` in each period. No call may cost more than `limit`.
tickgate_result tickgate_leaky_bucket_init(struct tickgate_leaky_bucket *limiter,
                                           uint64_t limit,
                                           uint64_t period_ns);

// Charges `cost` if it fits, and says whether it did.
tickgate_result tickgate_leaky_bucket_allow(struct tickgate_leaky_bucket *limiter,
                                            uint64_t cost,
                                            uint64_t now_ns,
                                            bool *allowed);

// Like `allow`, with what is left and how long to wait.
tickgate_result tickgate_leaky_bucket_check(struct tickgate_leaky_bucket *limiter,
                                            uint64_t cost,
                                            uint64_t now_ns,
                                            struct tickgate_decision *decision);

// The verdict of `check`, with nothing charged or changed.
tickgate_result tickgate_leaky_bucket_peek(const struct tickgate_leaky_bucket *limiter,
                                           uint64_t cost,
                                           uint64_t now_ns,
                                           struct tickgate_decision *decision);

// Charges `cost` whatever is left, going into debt if need be.
tickgate_result tickgate_leaky_bucket_charge(struct tickgate_leaky_bucket *limiter,
                                             uint64_t cost,
                                             uint64_t now_ns);

// Gives back `cost` that was charged at `charged_at_ns`, if it still counts.
tickgate_result tickgate_leaky_bucket_refund(struct tickgate_leaky_bucket *limiter,
                                             uint64_t cost,
                                             uint64_t charged_at_ns,
                                             uint64_t now_ns);

// Forgets every charge.
tickgate_result tickgate_leaky_bucket_reset(struct tickgate_leaky_bucket *limiter, uint64_t now_ns);

// What is used and what is left.
tickgate_result tickgate_leaky_bucket_status(const struct tickgate_leaky_bucket *limiter,
                                             uint64_t now_ns,
                                             struct tickgate_status *status);

// The length of a snapshot taken now. TICKGATE_SNAPSHOT_SIZE bounds it at compile time.
tickgate_result tickgate_leaky_bucket_snapshot_length(const struct tickgate_leaky_bucket *limiter,
                                                      size_t *length);

// Writes a snapshot to the start of `buffer`, and gives its length.
tickgate_result tickgate_leaky_bucket_snapshot(const struct tickgate_leaky_bucket *limiter,
                                               void *buffer,
                                               size_t size,
                                               size_t *length);

// Replaces all state with a snapshot of the same rules, taken on the same clock.
tickgate_result tickgate_leaky_bucket_restore(struct tickgate_leaky_bucket *limiter,
                                              const void *snapshot,
                                              size_t length);

// Like `restore`, on a clock that started again: `elapsed_ns` after the last call before
// the snapshot, it reads `now_ns`.
tickgate_result tickgate_leaky_bucket_resume(struct tickgate_leaky_bucket *limiter,
                                             const void *snapshot,
                                             size_t length,
                                             uint64_t elapsed_ns,
                                             uint64_t now_ns);

// Like `restore`, for a snapshot of any rules. What is used, and any lockout, comes with it.
tickgate_result tickgate_leaky_bucket_restore_carrying(struct tickgate_leaky_bucket *limiter,
                                                       const void *snapshot,
                                                       size_t length);

// Like `resume`, for a snapshot of any rules. Use it if an update may have changed a limit.
tickgate_result tickgate_leaky_bucket_resume_carrying(struct tickgate_leaky_bucket *limiter,
                                                      const void *snapshot,
                                                      size_t length,
                                                      uint64_t elapsed_ns,
                                                      uint64_t now_ns);

// Starts a window that opens at the first charge. `flags` is 0 or TICKGATE_ALIGNED.
tickgate_result tickgate_fixed_window_init(struct tickgate_fixed_window *limiter,
                                           uint64_t limit,
                                           uint64_t period_ns,
                                           uint32_t flags);

// Charges `cost` if it fits, and says whether it did.
tickgate_result tickgate_fixed_window_allow(struct tickgate_fixed_window *limiter,
                                            uint64_t cost,
                                            uint64_t now_ns,
                                            bool *allowed);

// Like `allow`, with what is left and how long to wait.
tickgate_result tickgate_fixed_window_check(struct tickgate_fixed_window *limiter,
                                            uint64_t cost,
                                            uint64_t now_ns,
                                            struct tickgate_decision *decision);

// The verdict of `check`, with nothing charged or changed.
tickgate_result tickgate_fixed_window_peek(const struct tickgate_fixed_window *limiter,
                                           uint64_t cost,
                                           uint64_t now_ns,
                                           struct tickgate_decision *decision);

// Charges `cost` whatever is left, going into debt if need be.
tickgate_result tickgate_fixed_window_charge(struct tickgate_fixed_window *limiter,
                                             uint64_t cost,
                                             uint64_t now_ns);

// Gives back `cost` that was charged at `charged_at_ns`, if it still counts.
tickgate_result tickgate_fixed_window_refund(struct tickgate_fixed_window *limiter,
                                             uint64_t cost,
                                             uint64_t charged_at_ns,
                                             uint64_t now_ns);

// Forgets every charge.
tickgate_result tickgate_fixed_window_reset(struct tickgate_fixed_window *limiter, uint64_t now_ns);

// What is used and what is left.
tickgate_result tickgate_fixed_window_status(const struct tickgate_fixed_window *limiter,
                                             uint64_t now_ns,
                                             struct tickgate_status *status);

// The length of a snapshot taken now. TICKGATE_SNAPSHOT_SIZE bounds it at compile time.
tickgate_result tickgate_fixed_window_snapshot_length(const struct tickgate_fixed_window *limiter,
                                                      size_t *length);

// Writes a snapshot to the start of `buffer`, and gives its length.
tickgate_result tickgate_fixed_window_snapshot(const struct tickgate_fixed_window *limiter,
                                               void *buffer,
                                               size_t size,
                                               size_t *length);

// Replaces all state with a snapshot of the same rules, taken on the same clock.
tickgate_result tickgate_fixed_window_restore(struct tickgate_fixed_window *limiter,
                                              const void *snapshot,
                                              size_t length);

// Like `restore`, on a clock that started again: `elapsed_ns` after the last call before
// the snapshot, it reads `now_ns`.
tickgate_result tickgate_fixed_window_resume(struct tickgate_fixed_window *limiter,
                                             const void *snapshot,
                                             size_t length,
                                             uint64_t elapsed_ns,
                                             uint64_t now_ns);

// Like `restore`, for a snapshot of any rules. What is used, and any lockout, comes with it.
tickgate_result tickgate_fixed_window_restore_carrying(struct tickgate_fixed_window *limiter,
                                                       const void *snapshot,
                                                       size_t length);

// Like `resume`, for a snapshot of any rules. Use it if an update may have changed a limit.
tickgate_result tickgate_fixed_window_resume_carrying(struct tickgate_fixed_window *limiter,
                                                      const void *snapshot,
                                                      size_t length,
                                                      uint64_t elapsed_ns,
                                                      uint64_t now_ns);

// Starts a window of 1 to 1,000 `slices`; 0 means 10. `flags` is 0 or TICKGATE_STRICT.
//
// `caps` may be NULL, with a `cap_count` of 0; see tickgate_rule. The limiter keeps `caps` and
// `storage`, which needs TICKGATE_SLIDING_WINDOW_WORDS(slices) words.
tickgate_result tickgate_sliding_window_init(struct tickgate_sliding_window *limiter,
                                             uint64_t limit,
                                             uint64_t period_ns,
                                             uint32_t slices,
                                             uint32_t flags,
                                             const uint64_t *caps,
                                             size_t cap_count,
                                             void *storage,
                                             size_t storage_size);

// Charges `cost` if it fits, and says whether it did.
tickgate_result tickgate_sliding_window_allow(struct tickgate_sliding_window *limiter,
                                              uint64_t cost,
                                              uint64_t now_ns,
                                              bool *allowed);

// Like `allow`, with what is left and how long to wait.
tickgate_result tickgate_sliding_window_check(struct tickgate_sliding_window *limiter,
                                              uint64_t cost,
                                              uint64_t now_ns,
                                              struct tickgate_decision *decision);

// The verdict of `check`, with nothing charged or changed.
tickgate_result tickgate_sliding_window_peek(const struct tickgate_sliding_window *limiter,
                                             uint64_t cost,
                                             uint64_t now_ns,
                                             struct tickgate_decision *decision);

// Charges `cost` whatever is left, going into debt if need be.
tickgate_result tickgate_sliding_window_charge(struct tickgate_sliding_window *limiter,
                                               uint64_t cost,
                                               uint64_t now_ns);

// Gives back `cost` that was charged at `charged_at_ns`, if it still counts.
tickgate_result tickgate_sliding_window_refund(struct tickgate_sliding_window *limiter,
                                               uint64_t cost,
                                               uint64_t charged_at_ns,
                                               uint64_t now_ns);

// Forgets every charge.
tickgate_result tickgate_sliding_window_reset(struct tickgate_sliding_window *limiter, uint64_t now_ns);

// What is used and what is left.
tickgate_result tickgate_sliding_window_status(const struct tickgate_sliding_window *limiter,
                                               uint64_t now_ns,
                                               struct tickgate_status *status);

// The length of a snapshot taken now. TICKGATE_SNAPSHOT_SIZE bounds it at compile time.
tickgate_result tickgate_sliding_window_snapshot_length(const struct tickgate_sliding_window *limiter,
                                                        size_t *length);

// Writes a snapshot to the start of `buffer`, and gives its length.
tickgate_result tickgate_sliding_window_snapshot(const struct tickgate_sliding_window *limiter,
                                                 void *buffer,
                                                 size_t size,
                                                 size_t *length);

// Replaces all state with a snapshot of the same rules, taken on the same clock.
tickgate_result tickgate_sliding_window_restore(struct tickgate_sliding_window *limiter,
                                                const void *snapshot,
                                                size_t length);

// Like `restore`, on a clock that started again: `elapsed_ns` after the last call before
// the snapshot, it reads `now_ns`.
tickgate_result tickgate_sliding_window_resume(struct tickgate_sliding_window *limiter,
                                               const void *snapshot,
                                               size_t length,
                                               uint64_t elapsed_ns,
                                               uint64_t now_ns);

// Like `restore`, for a snapshot of any rules. What is used, and any lockout, comes with it.
tickgate_result tickgate_sliding_window_restore_carrying(struct tickgate_sliding_window *limiter,
                                                         const void *snapshot,
                                                         size_t length);

// Like `resume`, for a snapshot of any rules. Use it if an update may have changed a limit.
tickgate_result tickgate_sliding_window_resume_carrying(struct tickgate_sliding_window *limiter,
                                                        const void *snapshot,
                                                        size_t length,
                                                        uint64_t elapsed_ns,
                                                        uint64_t now_ns);

// Writes the count of each slice, oldest first, and how many: `slices`, or one more if strict.
tickgate_result tickgate_sliding_window_slice_counts(const struct tickgate_sliding_window *limiter,
                                                     uint64_t now_ns,
                                                     uint64_t *counts,
                                                     size_t capacity,
                                                     size_t *written);

// Starts an empty log. It keeps `storage`, which needs TICKGATE_SLIDING_LOG_WORDS(limit) words.
tickgate_result tickgate_sliding_log_init(struct tickgate_sliding_log *limiter,
                                          uint64_t limit,
                                          uint64_t period_ns,
                                          void *storage,
                                          size_t storage_size);

// Charges `cost` if it fits, and says whether it did.
tickgate_result tickgate_sliding_log_allow(struct tickgate_sliding_log *limiter,
                                           uint64_t cost,
                                           uint64_t now_ns,
                                           bool *allowed);

// Like `allow`, with what is left and how long to wait.
tickgate_result tickgate_sliding_log_check(struct tickgate_sliding_log *limiter,
                                           uint64_t cost,
                                           uint64_t now_ns,
                                           struct tickgate_decision *decision);

// The verdict of `check`, with nothing charged or changed.
tickgate_result tickgate_sliding_log_peek(const struct tickgate_sliding_log *limiter,
                                          uint64_t cost,
                                          uint64_t now_ns,
                                          struct tickgate_decision *decision);

// Charges `cost` whatever is left, going into debt if need be.
tickgate_result tickgate_sliding_log_charge(struct tickgate_sliding_log *limiter,
                                            uint64_t cost,
                                            uint64_t now_ns);

// Gives back `cost` that was charged at `charged_at_ns`, if it still counts.
tickgate_result tickgate_sliding_log_refund(struct tickgate_sliding_log *limiter,
                                            uint64_t cost,
                                            uint64_t charged_at_ns,
                                            uint64_t now_ns);

// Forgets every charge.
tickgate_result tickgate_sliding_log_reset(struct tickgate_sliding_log *limiter, uint64_t now_ns);

// What is used and what is left.
tickgate_result tickgate_sliding_log_status(const struct tickgate_sliding_log *limiter,
                                            uint64_t now_ns,
                                            struct tickgate_status *status);

// The length of a snapshot taken now. TICKGATE_SNAPSHOT_SIZE bounds it at compile time.
tickgate_result tickgate_sliding_log_snapshot_length(const struct tickgate_sliding_log *limiter,
                                                     size_t *length);

// Writes a snapshot to the start of `buffer`, and gives its length.
tickgate_result tickgate_sliding_log_snapshot(const struct tickgate_sliding_log *limiter,
                                              void *buffer,
                                              size_t size,
                                              size_t *length);

// Replaces all state with a snapshot of the same rules, taken on the same clock.
tickgate_result tickgate_sliding_log_restore(struct tickgate_sliding_log *limiter,
                                             const void *snapshot,
                                             size_t length);

// Like `restore`, on a clock that started again: `elapsed_ns` after the last call before
// the snapshot, it reads `now_ns`.
tickgate_result tickgate_sliding_log_resume(struct tickgate_sliding_log *limiter,
                                            const void *snapshot,
                                            size_t length,
                                            uint64_t elapsed_ns,
                                            uint64_t now_ns);

// Like `restore`, for a snapshot of any rules. What is used, and any lockout, comes with it.
tickgate_result tickgate_sliding_log_restore_carrying(struct tickgate_sliding_log *limiter,
                                                      const void *snapshot,
                                                      size_t length);

// Like `resume`, for a snapshot of any rules. Use it if an update may have changed a limit.
tickgate_result tickgate_sliding_log_resume_carrying(struct tickgate_sliding_log *limiter,
                                                     const void *snapshot,
                                                     size_t length,
                                                     uint64_t elapsed_ns,
                                                     uint64_t now_ns);

// Starts a counter over windows one period long.
tickgate_result tickgate_sliding_counter_init(struct tickgate_sliding_counter *limiter,
                                              uint64_t limit,
                                              uint64_t period_ns);

// Charges `cost` if it fits, and says whether it did.
tickgate_result tickgate_sliding_counter_allow(struct tickgate_sliding_counter *limiter,
                                               uint64_t cost,
                                               uint64_t now_ns,
                                               bool *allowed);

// Like `allow`, with what is left and how long to wait.
tickgate_result tickgate_sliding_counter_check(struct tickgate_sliding_counter *limiter,
                                               uint64_t cost,
                                               uint64_t now_ns,
                                               struct tickgate_decision *decision);

// The verdict of `check`, with nothing charged or changed.
tickgate_result tickgate_sliding_counter_peek(const struct tickgate_sliding_counter *limiter,
                                              uint64_t cost,
                                              uint64_t now_ns,
                                              struct tickgate_decision *decision);

// Charges `cost` whatever is left, going into debt if need be.
tickgate_result tickgate_sliding_counter_charge(struct tickgate_sliding_counter *limiter,
                                                uint64_t cost,
                                                uint64_t now_ns);

// Gives back `cost` that was charged at `charged_at_ns`, if it still counts.
tickgate_result tickgate_sliding_counter_refund(struct tickgate_sliding_counter *limiter,
                                                uint64_t cost,
                                                uint64_t charged_at_ns,
                                                uint64_t now_ns);

// Forgets every charge.
tickgate_result tickgate_sliding_counter_reset(struct tickgate_sliding_counter *limiter, uint64_t now_ns);

// What is used and what is left.
tickgate_result tickgate_sliding_counter_status(const struct tickgate_sliding_counter *limiter,
                                                uint64_t now_ns,
                                                struct tickgate_status *status);

// The length of a snapshot taken now. TICKGATE_SNAPSHOT_SIZE bounds it at compile time.
tickgate_result tickgate_sliding_counter_snapshot_length(const struct tickgate_sliding_counter *limiter,
                                                         size_t *length);

// Writes a snapshot to the start of `buffer`, and gives its length.
tickgate_result tickgate_sliding_counter_snapshot(const struct tickgate_sliding_counter *limiter,
                                                  void *buffer,
                                                  size_t size,
                                                  size_t *length);

// Replaces all state with a snapshot of the same rules, taken on the same clock.
tickgate_result tickgate_sliding_counter_restore(struct tickgate_sliding_counter *limiter,
                                                 const void *snapshot,
                                                 size_t length);

// Like `restore`, on a clock that started again: `elapsed_ns` after the last call before
// the snapshot, it reads `now_ns`.
tickgate_result tickgate_sliding_counter_resume(struct tickgate_sliding_counter *limiter,
                                                const void *snapshot,
                                                size_t length,
                                                uint64_t elapsed_ns,
                                                uint64_t now_ns);

// Like `restore`, for a snapshot of any rules. What is used, and any lockout, comes with it.
tickgate_result tickgate_sliding_counter_restore_carrying(struct tickgate_sliding_counter *limiter,
                                                          const void *snapshot,
                                                          size_t length);

// Like `resume`, for a snapshot of any rules. Use it if an update may have changed a limit.
tickgate_result tickgate_sliding_counter_resume_carrying(struct tickgate_sliding_counter *limiter,
                                                         const void *snapshot,
                                                         size_t length,
                                                         uint64_t elapsed_ns,
                                                         uint64_t now_ns);

// Makes a policy of `count` rules. It copies them, with their units and caps.
tickgate_result tickgate_policy_init(struct tickgate_policy *policy,
                                     const struct tickgate_rule *rules,
                                     size_t count);

// Makes a policy from text, such as "10/second; 1000/day sliding_window".
//
// A rule that names no algorithm takes `default_algorithm`.
tickgate_result tickgate_policy_parse(struct tickgate_policy *policy,
                                      const char *text,
                                      tickgate_algorithm default_algorithm);

// The byte at which `parse` finds UTF-8 `text` malformed or out of bounds; SIZE_MAX if it does not.
tickgate_result tickgate_policy_error_offset(const char *text,
                                             tickgate_algorithm default_algorithm,
                                             size_t *offset);

// Whether two policies have the same rules in the same order, however they were spelt.
tickgate_result tickgate_policy_equals(const struct tickgate_policy *policy,
                                       const struct tickgate_policy *other,
                                       bool *equal);

// Counts the rules, the units and the words of state, for a policy known only at run time.
tickgate_result tickgate_policy_describe(const struct tickgate_policy *policy,
                                         struct tickgate_policy_info *info);

// The limit, period, algorithm and unit of the rule at `index`.
tickgate_result tickgate_policy_describe_rule(const struct tickgate_policy *policy,
                                              size_t index,
                                              struct tickgate_rule_info *info);

// The place of `unit` in the `costs` of a `_units` call. Units are in order of first use.
tickgate_result tickgate_policy_unit_index(const struct tickgate_policy *policy,
                                           const char *unit,
                                           size_t *index);

// Like tickgate_policy_init, for rules that may have a calendar or a lockout.
tickgate_result tickgate_policy_init_extended(struct tickgate_policy *policy,
                                              const struct tickgate_extended_rule *rules,
                                              size_t count);

// Starts a window. `flags` is 0, TICKGATE_ALIGNED or TICKGATE_CALENDAR; see tickgate_extended_rule for the
// rest. Without a calendar it needs a lockout.
tickgate_result tickgate_extended_window_init(struct tickgate_extended_window *limiter,
                                              uint64_t limit,
                                              uint64_t period_ns,
                                              uint32_t flags,
                                              uint64_t lockout_ns,
                                              int32_t offset_minutes,
                                              uint32_t start_day);

// Charges `cost` if it fits, and says whether it did.
tickgate_result tickgate_extended_window_allow(struct tickgate_extended_window *limiter,
                                               uint64_t cost,
                                               uint64_t now_ns,
                                               bool *allowed);

// Like `allow`, with what is left and how long to wait.
tickgate_result tickgate_extended_window_check(struct tickgate_extended_window *limiter,
                                               uint64_t cost,
                                               uint64_t now_ns,
                                               struct tickgate_decision *decision);

// The verdict of `check`, with nothing charged or changed.
tickgate_result tickgate_extended_window_peek(const struct tickgate_extended_window *limiter,
                                              uint64_t cost,
                                              uint64_t now_ns,
                                              struct tickgate_decision *decision);

// Charges `cost` whatever is left, going into debt if need be.
tickgate_result tickgate_extended_window_charge(struct tickgate_extended_window *limiter,
                                                uint64_t cost,
                                                uint64_t now_ns);

// Gives back `cost` that was charged at `charged_at_ns`, if it still counts.
tickgate_result tickgate_extended_window_refund(struct tickgate_extended_window *limiter,
                                                uint64_t cost,
                                                uint64_t charged_at_ns,
                                                uint64_t now_ns);

// Forgets every charge.
tickgate_result tickgate_extended_window_reset(struct tickgate_extended_window *limiter, uint64_t now_ns);

// What is used and what is left.
tickgate_result tickgate_extended_window_status(const struct tickgate_extended_window *limiter,
                                                uint64_t now_ns,
                                                struct tickgate_status *status);

// The length of a snapshot taken now. TICKGATE_SNAPSHOT_SIZE bounds it at compile time.
tickgate_result tickgate_extended_window_snapshot_length(const struct tickgate_extended_window *limiter,
                                                         size_t *length);

// Writes a snapshot to the start of `buffer`, and gives its length.
tickgate_result tickgate_extended_window_snapshot(const struct tickgate_extended_window *limiter,
                                                  void *buffer,
                                                  size_t size,
                                                  size_t *length);

// Replaces all state with a snapshot of the same rules, taken on the same clock.
tickgate_result tickgate_extended_window_restore(struct tickgate_extended_window *limiter,
                                                 const void *snapshot,
                                                 size_t length);

// Like `restore`, on a clock that started again: `elapsed_ns` after the last call before
// the snapshot, it reads `now_ns`.
tickgate_result tickgate_extended_window_resume(struct tickgate_extended_window *limiter,
                                                const void *snapshot,
                                                size_t length,
                                                uint64_t elapsed_ns,
                                                uint64_t now_ns);

// Like `restore`, for a snapshot of any rules. What is used, and any lockout, comes with it.
tickgate_result tickgate_extended_window_restore_carrying(struct tickgate_extended_window *limiter,
                                                          const void *snapshot,
                                                          size_t length);

// Like `resume`, for a snapshot of any rules. Use it if an update may have changed a limit.
tickgate_result tickgate_extended_window_resume_carrying(struct tickgate_extended_window *limiter,
                                                         const void *snapshot,
                                                         size_t length,
                                                         uint64_t elapsed_ns,
                                                         uint64_t now_ns);

// Starts a limiter. It keeps `policy` and `storage`, which needs TICKGATE_LIMITER_WORDS words.
tickgate_result tickgate_limiter_init(struct tickgate_limiter *limiter,
                                      const struct tickgate_policy *policy,
                                      void *storage,
                                      size_t storage_size);

// Charges every rule if every rule admits `cost`, and says whether it did.
tickgate_result tickgate_limiter_allow(struct tickgate_limiter *limiter,
                                       uint64_t cost,
                                       uint64_t now_ns,
                                       bool *allowed);

// Like `allow`, with a cost for each of the policy's units.
tickgate_result tickgate_limiter_allow_units(struct tickgate_limiter *limiter,
                                             const uint64_t *costs,
                                             size_t cost_count,
                                             uint64_t now_ns,
                                             bool *allowed);

// Like `allow`, with what is left and how long to wait.
tickgate_result tickgate_limiter_check(struct tickgate_limiter *limiter,
                                       uint64_t cost,
                                       uint64_t now_ns,
                                       struct tickgate_decision *decision);

// Like `check`, with a cost for each of the policy's units.
tickgate_result tickgate_limiter_check_units(struct tickgate_limiter *limiter,
                                             const uint64_t *costs,
                                             size_t cost_count,
                                             uint64_t now_ns,
                                             struct tickgate_decision *decision);

// The verdict of `check`, with nothing charged or changed.
tickgate_result tickgate_limiter_peek(const struct tickgate_limiter *limiter,
                                      uint64_t cost,
                                      uint64_t now_ns,
                                      struct tickgate_decision *decision);

// Like `peek`, with a cost for each of the policy's units.
tickgate_result tickgate_limiter_peek_units(const struct tickgate_limiter *limiter,
                                            const uint64_t *costs,
                                            size_t cost_count,
                                            uint64_t now_ns,
                                            struct tickgate_decision *decision);

// Books the first moment that admits `cost`, if it is within `max_wait_ns`.
//
// Wait for the decision's `delay_ns`, then go ahead. Later calls queue behind it.
tickgate_result tickgate_limiter_reserve(struct tickgate_limiter *limiter,
                                         uint64_t cost,
                                         uint64_t max_wait_ns,
                                         uint64_t now_ns,
                                         struct tickgate_decision *decision);

// Like `reserve`, with a cost for each of the policy's units.
tickgate_result tickgate_limiter_reserve_units(struct tickgate_limiter *limiter,
                                               const uint64_t *costs,
                                               size_t cost_count,
                                               uint64_t max_wait_ns,
                                               uint64_t now_ns,
                                               struct tickgate_decision *decision);

// Charges `cost` whatever is left, going into debt if need be.
tickgate_result tickgate_limiter_charge(struct tickgate_limiter *limiter, uint64_t cost, uint64_t now_ns);

// Like `charge`, with a cost for each of the policy's units.
tickgate_result tickgate_limiter_charge_units(struct tickgate_limiter *limiter,
                                              const uint64_t *costs,
                                              size_t cost_count,
                                              uint64_t now_ns);

// Gives back `cost` that was charged at `charged_at_ns`, if it still counts.
tickgate_result tickgate_limiter_refund(struct tickgate_limiter *limiter,
                                        uint64_t cost,
                                        uint64_t charged_at_ns,
                                        uint64_t now_ns);

// Like `refund`, with a cost for each of the policy's units.
tickgate_result tickgate_limiter_refund_units(struct tickgate_limiter *limiter,
                                              const uint64_t *costs,
                                              size_t cost_count,
                                              uint64_t charged_at_ns,
                                              uint64_t now_ns);

// Denies every call for at least `duration_ns`. Only `reset` ends it sooner.
tickgate_result tickgate_limiter_block(struct tickgate_limiter *limiter,
                                       uint64_t duration_ns,
                                       uint64_t now_ns);

// Forgets every charge, booking and block.
tickgate_result tickgate_limiter_reset(struct tickgate_limiter *limiter, uint64_t now_ns);

// What is used and what is left under the rule with this index.
tickgate_result tickgate_limiter_status(const struct tickgate_limiter *limiter,
                                        size_t rule,
                                        uint64_t now_ns,
                                        struct tickgate_status *status);

// Writes the count of each slice of a rule, oldest first, and how many: `slices`, one more
// if strict, or 0 if the rule is no sliding window.
tickgate_result tickgate_limiter_slice_counts(const struct tickgate_limiter *limiter,
                                              size_t rule,
                                              uint64_t now_ns,
                                              uint64_t *counts,
                                              size_t capacity,
                                              size_t *written);

// Decides by `policy` from now on, and keeps it in place of the old one, which is then free.
//
// What is used comes with it, and a block or a lockout stays. If the storage does not hold all that
// still counts, it gives TICKGATE_ERROR_SIZE and changes nothing.
tickgate_result tickgate_limiter_set_policy(struct tickgate_limiter *limiter,
                                            const struct tickgate_policy *policy,
                                            uint64_t now_ns);

// The length of a snapshot taken now. TICKGATE_SNAPSHOT_SIZE bounds it at compile time.
tickgate_result tickgate_limiter_snapshot_length(const struct tickgate_limiter *limiter, size_t *length);

// Writes a snapshot to the start of `buffer`, and gives its length.
tickgate_result tickgate_limiter_snapshot(const struct tickgate_limiter *limiter,
                                          void *buffer,
                                          size_t size,
                                          size_t *length);

// Replaces all state with a snapshot of the same rules, taken on the same clock.
tickgate_result tickgate_limiter_restore(struct tickgate_limiter *limiter,
                                         const void *snapshot,
                                         size_t length);

// Like `restore`, on a clock that started again: `elapsed_ns` after the last call before
// the snapshot, it reads `now_ns`.
tickgate_result tickgate_limiter_resume(struct tickgate_limiter *limiter,
                                        const void *snapshot,
                                        size_t length,
                                        uint64_t elapsed_ns,
                                        uint64_t now_ns);

// Like `restore`, for a snapshot of any rules. What is used, and any lockout, comes with it.
tickgate_result tickgate_limiter_restore_carrying(struct tickgate_limiter *limiter,
                                                  const void *snapshot,
                                                  size_t length);

// Like `resume`, for a snapshot of any rules. Use it if an update may have changed a limit.
tickgate_result tickgate_limiter_resume_carrying(struct tickgate_limiter *limiter,
                                                 const void *snapshot,
                                                 size_t length,
                                                 uint64_t elapsed_ns,
                                                 uint64_t now_ns);

// Starts a table. It keeps `policy` and `storage`, and holds as many keys as fit there: see
// TICKGATE_KEYED_WORDS.
//
// If others choose the keys, give a random `seed`, so that they cannot slow lookups down.
tickgate_result tickgate_keyed_init(struct tickgate_keyed *limiter,
                                    const struct tickgate_policy *policy,
                                    void *storage,
                                    size_t storage_size,
                                    tickgate_on_full on_full,
                                    uint64_t seed);

// Charges every rule if every rule admits `cost`, and says whether it did.
tickgate_result tickgate_keyed_allow(struct tickgate_keyed *limiter,
                                     const void *key,
                                     size_t key_size,
                                     uint64_t cost,
                                     uint64_t now_ns,
                                     bool *allowed);

// Like `allow`, with a cost for each of the policy's units.
tickgate_result tickgate_keyed_allow_units(struct tickgate_keyed *limiter,
                                           const void *key,
                                           size_t key_size,
                                           const uint64_t *costs,
                                           size_t cost_count,
                                           uint64_t now_ns,
                                           bool *allowed);

// Like `allow`, with what is left and how long to wait.
tickgate_result tickgate_keyed_check(struct tickgate_keyed *limiter,
                                     const void *key,
                                     size_t key_size,
                                     uint64_t cost,
                                     uint64_t now_ns,
                                     struct tickgate_decision *decision);

// Like `check`, with a cost for each of the policy's units.
tickgate_result tickgate_keyed_check_units(struct tickgate_keyed *limiter,
                                           const void *key,
                                           size_t key_size,
                                           const uint64_t *costs,
                                           size_t cost_count,
                                           uint64_t now_ns,
                                           struct tickgate_decision *decision);

// The verdict of `check`, with nothing charged or changed.
tickgate_result tickgate_keyed_peek(const struct tickgate_keyed *limiter,
                                    const void *key,
                                    size_t key_size,
                                    uint64_t cost,
                                    uint64_t now_ns,
                                    struct tickgate_decision *decision);

// Like `peek`, with a cost for each of the policy's units.
tickgate_result tickgate_keyed_peek_units(const struct tickgate_keyed *limiter,
                                          const void *key,
                                          size_t key_size,
                                          const uint64_t *costs,
                                          size_t cost_count,
                                          uint64_t now_ns,
                                          struct tickgate_decision *decision);

// Books the first moment that admits `cost`, if it is within `max_wait_ns`.
//
// Wait for the decision's `delay_ns`, then go ahead. Later calls queue behind it.
tickgate_result tickgate_keyed_reserve(struct tickgate_keyed *limiter,
                                       const void *key,
                                       size_t key_size,
                                       uint64_t cost,
                                       uint64_t max_wait_ns,
                                       uint64_t now_ns,
                                       struct tickgate_decision *decision);

// Like `reserve`, with a cost for each of the policy's units.
tickgate_result tickgate_keyed_reserve_units(struct tickgate_keyed *limiter,
                                             const void *key,
                                             size_t key_size,
                                             const uint64_t *costs,
                                             size_t cost_count,
                                             uint64_t max_wait_ns,
                                             uint64_t now_ns,
                                             struct tickgate_decision *decision);

// Charges `cost` whatever is left, going into debt if need be.
tickgate_result tickgate_keyed_charge(struct tickgate_keyed *limiter,
                                      const void *key,
                                      size_t key_size,
                                      uint64_t cost,
                                      uint64_t now_ns);

// Like `charge`, with a cost for each of the policy's units.
tickgate_result tickgate_keyed_charge_units(struct tickgate_keyed *limiter,
                                            const void *key,
                                            size_t key_size,
                                            const uint64_t *costs,
                                            size_t cost_count,
                                            uint64_t now_ns);

// Gives back `cost` that was charged at `charged_at_ns`, if it still counts.
tickgate_result tickgate_keyed_refund(struct tickgate_keyed *limiter,
                                      const void *key,
                                      size_t key_size,
                                      uint64_t cost,
                                      uint64_t charged_at_ns,
                                      uint64_t now_ns);

// Like `refund`, with a cost for each of the policy's units.
tickgate_result tickgate_keyed_refund_units(struct tickgate_keyed *limiter,
                                            const void *key,
                                            size_t key_size,
                                            const uint64_t *costs,
                                            size_t cost_count,
                                            uint64_t charged_at_ns,
                                            uint64_t now_ns);

// Denies every call for at least `duration_ns`. Only `reset` ends it sooner.
tickgate_result tickgate_keyed_block(struct tickgate_keyed *limiter,
                                     const void *key,
                                     size_t key_size,
                                     uint64_t duration_ns,
                                     uint64_t now_ns);

// Forgets every charge, booking and block.
tickgate_result tickgate_keyed_reset(struct tickgate_keyed *limiter,
                                     const void *key,
                                     size_t key_size,
                                     uint64_t now_ns);

// What is used and what is left under the rule with this index.
tickgate_result tickgate_keyed_status(const struct tickgate_keyed *limiter,
                                      const void *key,
                                      size_t key_size,
                                      size_t rule,
                                      uint64_t now_ns,
                                      struct tickgate_status *status);

// Writes the count of each slice of a rule, oldest first, and how many: `slices`, one more
// if strict, or 0 if the rule is no sliding window.
tickgate_result tickgate_keyed_slice_counts(const struct tickgate_keyed *limiter,
                                            const void *key,
                                            size_t key_size,
                                            size_t rule,
                                            uint64_t now_ns,
                                            uint64_t *counts,
                                            size_t capacity,
                                            size_t *written);

// Decides by `policy` from now on, and keeps it in place of the old one, which is then free.
//
// What is used comes with it, and a block or a lockout stays. If the storage does not hold all that
// still counts, it gives TICKGATE_ERROR_SIZE and changes nothing.
tickgate_result tickgate_keyed_set_policy(struct tickgate_keyed *limiter,
                                          const struct tickgate_policy *policy,
                                          uint64_t now_ns);

// The length of a snapshot taken now. TICKGATE_SNAPSHOT_SIZE bounds it at compile time.
tickgate_result tickgate_keyed_snapshot_length(const struct tickgate_keyed *limiter, size_t *length);

// Writes a snapshot to the start of `buffer`, and gives its length.
tickgate_result tickgate_keyed_snapshot(const struct tickgate_keyed *limiter,
                                        void *buffer,
                                        size_t size,
                                        size_t *length);

// Replaces all state with a snapshot of the same rules, taken on the same clock.
tickgate_result tickgate_keyed_restore(struct tickgate_keyed *limiter, const void *snapshot, size_t length);

// Like `restore`, on a clock that started again: `elapsed_ns` after the last call before
// the snapshot, it reads `now_ns`.
tickgate_result tickgate_keyed_resume(struct tickgate_keyed *limiter,
                                      const void *snapshot,
                                      size_t length,
                                      uint64_t elapsed_ns,
                                      uint64_t now_ns);

// Like `restore`, for a snapshot of any rules. What is used, and any lockout, comes with it.
tickgate_result tickgate_keyed_restore_carrying(struct tickgate_keyed *limiter,
                                                const void *snapshot,
                                                size_t length);

// Like `resume`, for a snapshot of any rules. Use it if an update may have changed a limit.
tickgate_result tickgate_keyed_resume_carrying(struct tickgate_keyed *limiter,
                                               const void *snapshot,
                                               size_t length,
                                               uint64_t elapsed_ns,
                                               uint64_t now_ns);

// Like `snapshot`, of one key and without its name. A tickgate_limiter can restore it too.
tickgate_result tickgate_keyed_snapshot_key(const struct tickgate_keyed *limiter,
                                            const void *key,
                                            size_t key_size,
                                            void *buffer,
                                            size_t size,
                                            size_t *length);

// Replaces the state of `key` with a snapshot of one key, taken on the same clock.
tickgate_result tickgate_keyed_restore_key(struct tickgate_keyed *limiter,
                                           const void *key,
                                           size_t key_size,
                                           const void *snapshot,
                                           size_t length);

// Counts keys and calls.
tickgate_result tickgate_keyed_stats(const struct tickgate_keyed *limiter, struct tickgate_stats *stats);

// Starts a table of buckets; see tickgate_token_bucket_init. It keeps `storage`, and holds as many keys
// as fit there: see TICKGATE_TABLE_WORDS.
tickgate_result tickgate_token_bucket_table_init(struct tickgate_token_bucket_table *table,
                                                 uint64_t limit,
                                                 uint64_t period_ns,
                                                 uint64_t burst,
                                                 void *storage,
                                                 size_t storage_size,
                                                 tickgate_on_full on_full);

// Charges `cost` to `key` if it fits, and says whether it did.
tickgate_result tickgate_token_bucket_table_allow(struct tickgate_token_bucket_table *table,
                                                  uint64_t key,
                                                  uint64_t cost,
                                                  uint64_t now_ns,
                                                  bool *allowed);

// Like `allow`, with what is left and how long to wait.
tickgate_result tickgate_token_bucket_table_check(struct tickgate_token_bucket_table *table,
                                                  uint64_t key,
                                                  uint64_t cost,
                                                  uint64_t now_ns,
                                                  struct tickgate_decision *decision);

// The verdict of `check`, with nothing charged or changed.
tickgate_result tickgate_token_bucket_table_peek(const struct tickgate_token_bucket_table *table,
                                                 uint64_t key,
                                                 uint64_t cost,
                                                 uint64_t now_ns,
                                                 struct tickgate_decision *decision);

// Charges `cost` whatever is left, going into debt if need be.
tickgate_result tickgate_token_bucket_table_charge(struct tickgate_token_bucket_table *table,
                                                   uint64_t key,
                                                   uint64_t cost,
                                                   uint64_t now_ns);

// Gives back `cost` that was charged at `charged_at_ns`, if it still counts.
tickgate_result tickgate_token_bucket_table_refund(struct tickgate_token_bucket_table *table,
                                                   uint64_t key,
                                                   uint64_t cost,
                                                   uint64_t charged_at_ns,
                                                   uint64_t now_ns);

// Forgets the key's charges.
tickgate_result tickgate_token_bucket_table_reset(struct tickgate_token_bucket_table *table,
                                                  uint64_t key,
                                                  uint64_t now_ns);

// How many keys it has forgotten while they were not idle. If this keeps rising, it is too small.
tickgate_result tickgate_token_bucket_table_evictions(const struct tickgate_token_bucket_table *table,
                                                      uint64_t *evictions);

// Starts a table of windows; see tickgate_extended_window_init. It keeps `storage`, and holds as many
// keys as fit there: see TICKGATE_TABLE_WORDS.
tickgate_result tickgate_extended_window_table_init(struct tickgate_extended_window_table *table,
                                                    uint64_t limit,
                                                    uint64_t period_ns,
                                                    uint32_t flags,
                                                    uint64_t lockout_ns,
                                                    int32_t offset_minutes,
                                                    uint32_t start_day,
                                                    void *storage,
                                                    size_t storage_size,
                                                    tickgate_on_full on_full);

// Charges `cost` to `key` if it fits, and says whether it did.
tickgate_result tickgate_extended_window_table_allow(struct tickgate_extended_window_table *table,
                                                     uint64_t key,
                                                     uint64_t cost,
                                                     uint64_t now_ns,
                                                     bool *allowed);

// Like `allow`, with what is left and how long to wait.
tickgate_result tickgate_extended_window_table_check(struct tickgate_extended_window_table *table,
                                                     uint64_t key,
                                                     uint64_t cost,
                                                     uint64_t now_ns,
                                                     struct tickgate_decision *decision);

// The verdict of `check`, with nothing charged or changed.
tickgate_result tickgate_extended_window_table_peek(const struct tickgate_extended_window_table *table,
                                                    uint64_t key,
                                                    uint64_t cost,
                                                    uint64_t now_ns,
                                                    struct tickgate_decision *decision);

// Charges `cost` whatever is left, going into debt if need be.
tickgate_result tickgate_extended_window_table_charge(struct tickgate_extended_window_table *table,
                                                      uint64_t key,
                                                      uint64_t cost,
                                                      uint64_t now_ns);

// Gives back `cost` that was charged at `charged_at_ns`, if it still counts.
tickgate_result tickgate_extended_window_table_refund(struct tickgate_extended_window_table *table,
                                                      uint64_t key,
                                                      uint64_t cost,
                                                      uint64_t charged_at_ns,
                                                      uint64_t now_ns);

// Forgets the key's charges.
tickgate_result tickgate_extended_window_table_reset(struct tickgate_extended_window_table *table,
                                                     uint64_t key,
                                                     uint64_t now_ns);

// How many keys it has forgotten while they were not idle. If this keeps rising, it is too small.
tickgate_result tickgate_extended_window_table_evictions(const struct tickgate_extended_window_table *table,
                                                         uint64_t *evictions);

// Starts a pool of `limit` slots, at most 1,000,000. A limit of 0 admits nothing.
tickgate_result tickgate_pool_init(struct tickgate_pool *pool, uint32_t limit);

// Starts a pool that finds its limit from the latency and throughput of the work, within these bounds.
tickgate_result tickgate_pool_init_auto(struct tickgate_pool *pool, uint32_t min_limit, uint32_t max_limit);

// Takes a slot if there is room. Under overload, the last slots are kept for greater priorities.
//
// It fills `slot` either way. One that holds a slot already loses it for good.
tickgate_result tickgate_pool_try_acquire(struct tickgate_pool *pool,
                                          int32_t priority,
                                          uint64_t now_ns,
                                          struct tickgate_slot *slot,
                                          bool *acquired);

// The limit now, and the slots that are taken. Just after the limit has fallen, those may be more.
tickgate_result tickgate_pool_status(const struct tickgate_pool *pool, uint32_t *limit, uint32_t *in_flight);

// Frees the slot. If it holds none, or is a copy, that is TICKGATE_ERROR_NO_SLOT.
tickgate_result tickgate_slot_release(struct tickgate_slot *slot, tickgate_outcome outcome, uint64_t now_ns);

// Frees the slot as TICKGATE_OUTCOME_IGNORED, if it holds one. With GCC or Clang, this brings back a slot
// that goes out of scope:
//
//     __attribute__((cleanup(tickgate_slot_drop))) tickgate_slot slot = {{0}};
void tickgate_slot_drop(struct tickgate_slot *slot);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

// The build stops here if the compiler lays a type out differently from the library.
#define TICKGATE_LAYOUT(type, size, alignment)                                                    \
    struct type##_layout { char before; type value; };                                            \
    typedef char type##_has_the_wrong_layout[                                                     \
        sizeof(type) == (size) && offsetof(struct type##_layout, value) >= (alignment) &&         \
        offsetof(struct type##_layout, value) <= TICKGATE_ALIGNMENT ? 1 : -1]
// The ABI of 32-bit x86 alone aligns uint64_t to 4.
#ifdef __i386__
#define TICKGATE_WIDE_LAYOUT(type, size) TICKGATE_LAYOUT(type, size, 4)
#else
#define TICKGATE_WIDE_LAYOUT(type, size) TICKGATE_LAYOUT(type, size, TICKGATE_ALIGNMENT)
#endif
TICKGATE_LAYOUT(tickgate_result, 4, 4);
TICKGATE_LAYOUT(tickgate_reason, 4, 4);
TICKGATE_LAYOUT(tickgate_algorithm, 4, 4);
TICKGATE_LAYOUT(tickgate_on_full, 4, 4);
TICKGATE_LAYOUT(tickgate_outcome, 4, 4);
TICKGATE_LAYOUT(tickgate_policy_info, 16, 4);
TICKGATE_WIDE_LAYOUT(tickgate_decision, 48);
TICKGATE_WIDE_LAYOUT(tickgate_status, 48);
TICKGATE_WIDE_LAYOUT(tickgate_stats, 48);
TICKGATE_WIDE_LAYOUT(tickgate_rule, 48 + 2 * sizeof(void *));
TICKGATE_WIDE_LAYOUT(tickgate_extended_rule, 64 + 2 * sizeof(void *));
TICKGATE_WIDE_LAYOUT(tickgate_rule_info, 48);
TICKGATE_WIDE_LAYOUT(tickgate_clock, TICKGATE_CLOCK_SIZE);
TICKGATE_WIDE_LAYOUT(tickgate_token_bucket, TICKGATE_TOKEN_BUCKET_SIZE);
TICKGATE_WIDE_LAYOUT(tickgate_leaky_bucket, TICKGATE_LEAKY_BUCKET_SIZE);
TICKGATE_WIDE_LAYOUT(tickgate_fixed_window, TICKGATE_FIXED_WINDOW_SIZE);
TICKGATE_WIDE_LAYOUT(tickgate_sliding_window, TICKGATE_SLIDING_WINDOW_SIZE);
TICKGATE_WIDE_LAYOUT(tickgate_sliding_log, TICKGATE_SLIDING_LOG_SIZE);
TICKGATE_WIDE_LAYOUT(tickgate_sliding_counter, TICKGATE_SLIDING_COUNTER_SIZE);
TICKGATE_WIDE_LAYOUT(tickgate_extended_window, TICKGATE_EXTENDED_WINDOW_SIZE);
TICKGATE_WIDE_LAYOUT(tickgate_policy, TICKGATE_POLICY_SIZE);
TICKGATE_WIDE_LAYOUT(tickgate_limiter, TICKGATE_LIMITER_SIZE);
TICKGATE_WIDE_LAYOUT(tickgate_keyed, TICKGATE_KEYED_SIZE);
TICKGATE_WIDE_LAYOUT(tickgate_token_bucket_table, TICKGATE_TOKEN_BUCKET_TABLE_SIZE);
TICKGATE_WIDE_LAYOUT(tickgate_extended_window_table, TICKGATE_EXTENDED_WINDOW_TABLE_SIZE);
TICKGATE_WIDE_LAYOUT(tickgate_pool, TICKGATE_POOL_SIZE);
TICKGATE_WIDE_LAYOUT(tickgate_slot, TICKGATE_SLOT_SIZE);
#undef TICKGATE_WIDE_LAYOUT
#undef TICKGATE_LAYOUT

#endif  // TICKGATE_H
