// One file with Earshot's guarantees: each batch is checked, and the receipt follows the sync.
#define _GNU_SOURCE
#include "peer.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <string.h>
#include <unistd.h>

enum { BATCH_SIZE = 512 << 10, TAG_SIZE = 16 };

static unsigned char batch[BATCH_SIZE + TAG_SIZE];

static size_t batch_size(size_t left) { return left < BATCH_SIZE ? left : BATCH_SIZE; }

// AES-128-GMAC under a zero key.
static void checksum(size_t size, unsigned char *tag) {
    static const unsigned char zeros[16];
    int count;
    EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
    require(context && EVP_EncryptInit_ex(context, EVP_aes_128_gcm(), NULL, zeros, zeros) &&
                EVP_EncryptUpdate(context, NULL, &count, batch, size) &&
                EVP_EncryptFinal_ex(context, tag, &count) &&
                EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, TAG_SIZE, tag),
            "GMAC");
    EVP_CIPHER_CTX_free(context);
}

void send_file(const char *path, size_t size) {
    int file = open(path, O_RDONLY);
    require(file >= 0, path);
    for (size_t offset = 0; offset < size; offset += BATCH_SIZE) {
        size_t count = batch_size(size - offset);
        read_all(file, batch, count);
        checksum(count, batch + count);
        link_send(batch, count + TAG_SIZE);
    }
    await_receipt();
    close(file);
}

void receive_file(const char *path, size_t size) {
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL, 0644);
    require(file >= 0, path);
    for (size_t offset = 0; offset < size; offset += BATCH_SIZE) {
        size_t count = batch_size(size - offset);
        unsigned char tag[TAG_SIZE];
        link_receive(batch, count + TAG_SIZE);
        checksum(count, tag);
        require(memcmp(tag, batch + count, TAG_SIZE) == 0, "a batch's checksum");
        write_all(file, batch, count);
        // As Earshot does, so that the sync at the end has little left to do.
        sync_file_range(file, offset, count, SYNC_FILE_RANGE_WRITE);
    }
    require(fsync(file) == 0 && close(file) == 0, "fsync");
    send_receipt();
}
