// A sensor node with four limits, for a part with 32 kB of flash and 4 kB of RAM:
//
// - a log throttle, which the main loop shares with an interrupt handler;
// - a duty cycle for the radio;
// - a rate for each peer that sends it commands;
// - a lockout after wrong PINs, which is saved so that a reset does not end it.
//
// Its millisecond tick wraps one second after reset.

#include <string.h>
#include <tickgate.h>

#include "console.h"

#define CPU_HERTZ 16000000
#define TICK_HERTZ 1000
#define RUN_TICKS 3000
#define PEERS 16
#define PIN 4711
#define MICROSECONDS_PER_BYTE 32

// Starting just short of the wrap shows at once a bug that would otherwise take 49 days.
#define FIRST_TICK ((uint32_t)-1000)

static volatile uint32_t ticks = FIRST_TICK;
static tickgate_clock tick_clock;
static tickgate_token_bucket log_throttle;
static uint32_t lines_dropped;

static tickgate_leaky_bucket airtime;

static tickgate_token_bucket_table peers;
static uint64_t peer_storage[TICKGATE_TABLE_WORDS(TICKGATE_TOKEN_BUCKET_WORDS, PEERS)];

static tickgate_extended_window pin_tries;

// On a board, this is a page of flash or an EEPROM.
static struct {
    size_t length;
    uint8_t bytes[TICKGATE_SNAPSHOT_SIZE(1, TICKGATE_EXTENDED_WINDOW_WORDS, 1)];
} saved;

static void print_count(const char *label, uint64_t count) {
    console_print(label);
    console_print_number(count);
    console_print("\n");
}

// tickgate_result_text would put the number in words, for 2 kB of flash.
static void must(tickgate_result result) {
    if (result == TICKGATE_OK) return;
    print_count("tickgate error ", (uint64_t)result);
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

// Only the main loop uses the radio, the peers and the PIN, so they need no lock.
static bool radio_send(const char *packet) {
    bool allowed = false;
    must(tickgate_leaky_bucket_allow(&airtime, strlen(packet) * MICROSECONDS_PER_BYTE, now_ns(), &allowed));
    return allowed;
}

static bool may_command(uint64_t address) {
    bool allowed = false;
    must(tickgate_token_bucket_table_allow(&peers, address, 1, now_ns(), &allowed));
    return allowed;
}

static void save_pin_tries(void) {
    must(tickgate_extended_window_snapshot(&pin_tries, saved.bytes, sizeof saved.bytes, &saved.length));
}

// The third wrong PIN in a minute locks the node for a quarter of an hour.
static void load_pin_tries(void) {
    must(tickgate_extended_window_init(&pin_tries, 3, TICKGATE_MINUTE, 0, 15 * TICKGATE_MINUTE, 0, 0));
    // The node cannot know how long it was off, so it takes no time to have passed.
    if (saved.length > 0) must(tickgate_extended_window_resume(&pin_tries, saved.bytes, saved.length, 0, now_ns()));
}

enum answer { ACCEPTED, REJECTED, LOCKED_OUT, ANSWERS };

static enum answer try_pin(uint32_t pin) {
    bool allowed = false;
    must(tickgate_extended_window_allow(&pin_tries, 1, now_ns(), &allowed));
    if (!allowed) return LOCKED_OUT;
    // The try is saved before it is judged, so cutting the power wins no other.
    save_pin_tries();
    if (pin != PIN) return REJECTED;
    must(tickgate_extended_window_reset(&pin_tries, now_ns()));
    save_pin_tries();
    return ACCEPTED;
}

static void start_limits(void) {
    must(tickgate_clock_init(&tick_clock, TICK_HERTZ, 32));
    // Two lines a second, after a burst of five.
    must(tickgate_token_bucket_init(&log_throttle, 2, TICKGATE_SECOND, 5));
    // 1%: 10,000 microseconds on the air in a second. After a packet it is silent for 99 times as long.
    must(tickgate_leaky_bucket_init(&airtime, 10000, TICKGATE_SECOND));
    // Four commands a second. A full table turns new peers away, so made-up addresses cannot free a limited one.
    must(tickgate_token_bucket_table_init(&peers, 4, TICKGATE_SECOND, 0, peer_storage, sizeof peer_storage,
                                          TICKGATE_ON_FULL_DENY));
    load_pin_tries();
}

static void start_systick(void) {
    volatile uint32_t *control = (volatile uint32_t *)0xE000E010, *reload = control + 1, *current = control + 2;
    *reload = CPU_HERTZ / TICK_HERTZ - 1;
    *current = 0;
    *control = 7;  // count the CPU's clock, and interrupt
}

int main(void) {
    const uint64_t owner = 0xC00000000001, guesser = 0xC00000000002;
    static const char *const packets[] = {"temperature=21.5;humidity=40", "battery=2.9"};
    uint32_t bytes_sent = 0, owner_accepted = 0, guesses_ignored = 0;
    static uint32_t guesser_got[ANSWERS];

    start_limits();
    uint64_t started = now_ns();
    start_systick();
    for (uint32_t elapsed = 0; elapsed < RUN_TICKS; elapsed += 50) {
        while (ticks - FIRST_TICK < elapsed) __asm__ volatile("wfi");
        const char *packet = packets[elapsed / 50 % 2];
        if (radio_send(packet)) {
            bytes_sent += strlen(packet);
        } else {
            log_line("log: the radio is over its duty cycle\n");
        }
        if (elapsed == 0 && may_command(owner)) owner_accepted += try_pin(PIN) == ACCEPTED;
        if (may_command(guesser)) {
            guesser_got[try_pin(elapsed)]++;
        } else {
            guesses_ignored++;
        }
        // As after a reset.
        if (elapsed % 1000 == 0) load_pin_tries();
    }

    lock();
    print_count("tick at the start: ", FIRST_TICK);
    print_count("tick at the end: ", ticks);
    print_count("milliseconds passed: ", (now_ns() - started) / TICKGATE_MILLISECOND);
    print_count("log lines dropped: ", lines_dropped);
    print_count("radio bytes sent: ", bytes_sent);
    print_count("owner accepted: ", owner_accepted);
    print_count("guesser ignored: ", guesses_ignored);
    print_count("guesser rejected: ", guesser_got[REJECTED]);
    print_count("guesser locked out: ", guesser_got[LOCKED_OUT]);
    return 0;
}
