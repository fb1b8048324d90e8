// A sensor node with three limits, on a millisecond tick that wraps one second after reset:
//
// - a log throttle, which the main loop shares with an interrupt handler;
// - a byte budget for the radio;
// - a lockout for each peer that keeps sending a wrong PIN.

#include <string.h>
#include <tickgate.h>

#include "console.h"

#define CPU_HERTZ 16000000
#define TICK_HERTZ 1000
#define RUN_TICKS 3000
#define PEERS 16
#define PIN_TRIES 3

// Starting just short of the wrap shows at once a bug that would otherwise take 49 days.
#define FIRST_TICK ((uint32_t)-1000)

static volatile uint32_t ticks = FIRST_TICK;
static tickgate_clock tick_clock;
static tickgate_token_bucket log_throttle;
static uint32_t lines_dropped;

static tickgate_sliding_window radio_budget;
static uint64_t radio_storage[TICKGATE_SLIDING_WINDOW_WORDS(4)];

static tickgate_policy pin_policy;
static tickgate_keyed pin_attempts;
static uint64_t pin_storage[TICKGATE_KEYED_WORDS(TICKGATE_SLIDING_LOG_WORDS(PIN_TRIES), PEERS)];

static void must(tickgate_result result) {
    if (result == TICKGATE_OK) return;
    console_print(tickgate_result_text(result));
    console_exit(1);
}

// Masks interrupts, and nests. Between the tasks of an RTOS, use its critical section or a mutex.
static uint32_t lock(void) {
    uint32_t was_masked;
    __asm__ volatile("mrs %0, primask\n cpsid i" : "=r"(was_masked) : : "memory");
    return was_masked;
}

static void unlock(uint32_t was_masked) { __asm__ volatile("msr primask, %0" : : "r"(was_masked) : "memory"); }

// The counter is read under the lock too, so that the clock gets its readings in order.
static uint64_t now_ns(void) {
    uint64_t now = 0;
    uint32_t held = lock();
    must(tickgate_clock_timestamp(&tick_clock, ticks, &now));
    unlock(held);
    return now;
}

static void print_count(const char *label, uint64_t count) {
    console_print(label);
    console_print_number(count);
    console_print("\n");
}

// Safe from any context.
static void log_line(const char *text) {
    bool allowed = false;
    uint32_t held = lock();
    must(tickgate_token_bucket_allow(&log_throttle, 1, now_ns(), &allowed));
    lines_dropped += !allowed;
    unlock(held);
    if (allowed) console_print(text);
}

void SysTick_Handler(void) {
    if (++ticks % 10 == 0) log_line("log: the sensor is out of range\n");
}

// Only the main loop uses the radio and the peers, so they need no lock.
static bool radio_send(const char *packet) {
    bool allowed = false;
    must(tickgate_sliding_window_allow(&radio_budget, strlen(packet), now_ns(), &allowed));
    return allowed;
}

enum answer { ACCEPTED, REJECTED, LOCKED_OUT, ANSWERS };

static enum answer try_pin(const uint8_t address[6], uint32_t pin) {
    tickgate_decision attempt;
    uint64_t now = now_ns();
    must(tickgate_keyed_check(&pin_attempts, address, 6, 1, now, &attempt));
    if (!attempt.allowed) return LOCKED_OUT;
    if (pin == 4711) {
        must(tickgate_keyed_reset(&pin_attempts, address, 6, now));
        return ACCEPTED;
    }
    if (attempt.remaining == 0) must(tickgate_keyed_block(&pin_attempts, address, 6, 15 * TICKGATE_MINUTE, now));
    return REJECTED;
}

static void start_limits(void) {
    static const tickgate_rule pin_rule = {
        .limit = PIN_TRIES, .period_ns = TICKGATE_SECOND, .algorithm = TICKGATE_SLIDING_LOG};
    must(tickgate_clock_init(&tick_clock, TICK_HERTZ, 32));
    // Two lines a second, after a burst of five.
    must(tickgate_token_bucket_init(&log_throttle, 2, TICKGATE_SECOND, 5));
    // No second ever holds more than 200 bytes.
    must(tickgate_sliding_window_init(&radio_budget, 200, TICKGATE_SECOND, 4, TICKGATE_STRICT, NULL, 0,
                                      radio_storage, sizeof radio_storage));
    must(tickgate_policy_init(&pin_policy, &pin_rule, 1));
    // A full table turns new peers away, so made-up addresses cannot push a lockout out of it.
    // On a board, take the seed from its random number generator.
    must(tickgate_keyed_init(&pin_attempts, &pin_policy, pin_storage, sizeof pin_storage, TICKGATE_ON_FULL_DENY, 1));
}

static void start_systick(void) {
    volatile uint32_t *control = (volatile uint32_t *)0xE000E010, *reload = control + 1, *current = control + 2;
    *reload = CPU_HERTZ / TICK_HERTZ - 1;
    *current = 0;
    *control = 7;  // count the CPU's clock, and interrupt
}

int main(void) {
    static const uint8_t owner[6] = {0xC0, 0, 0, 0, 0, 1}, guesser[6] = {0xC0, 0, 0, 0, 0, 2};
    static const char *const packets[] = {"temperature=21.5;humidity=40", "battery=2.9"};
    uint32_t bytes_sent = 0, owner_got[ANSWERS] = {0}, guesser_got[ANSWERS] = {0};

    start_limits();
    uint64_t started = now_ns();
    start_systick();
    for (uint32_t elapsed = 0; elapsed < RUN_TICKS; elapsed += 50) {
        while (ticks - FIRST_TICK < elapsed) __asm__ volatile("wfi");
        const char *packet = packets[elapsed / 50 % 2];
        if (radio_send(packet)) {
            bytes_sent += strlen(packet);
        } else {
            log_line("log: the radio is over its budget\n");
        }
        owner_got[try_pin(owner, 4711)]++;
        guesser_got[try_pin(guesser, elapsed)]++;
    }

    lock();
    print_count("tick at the start: ", FIRST_TICK);
    print_count("tick at the end: ", ticks);
    print_count("milliseconds passed: ", (now_ns() - started) / TICKGATE_MILLISECOND);
    print_count("log lines dropped: ", lines_dropped);
    print_count("radio bytes sent: ", bytes_sent);
    print_count("owner accepted: ", owner_got[ACCEPTED]);
    print_count("guesser rejected: ", guesser_got[REJECTED]);
    print_count("guesser locked out: ", guesser_got[LOCKED_OUT]);
    return 0;
}
