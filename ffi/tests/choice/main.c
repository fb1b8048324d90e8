#include <tickgate.h>

int main(void) {
    tickgate_token_bucket bucket;
    return tickgate_token_bucket_init(&bucket, 10, TICKGATE_SECOND, 0) != TICKGATE_OK;
}
