// Tells whole JPEGs from damaged ones. A GPU decoder may paint over a scan that ends early.
//
// Only reading every Huffman code shows how many blocks a scan holds. A reader that starts at a
// wrong bit soon falls into step with the true one, so each thread takes a piece of the scan and
// guesses its state there. Guesses are then replaced by the state in which the piece before ended,
// until none changes. The first piece starts right, so by then all do.
#include "batch.cuh"

constexpr int SCAN_THREADS = 512;
constexpr int SHORTEST_PIECE = 256, RUN_UP = 512;  // bytes
constexpr int MOST_ROUNDS = 32;
constexpr int HUFFMAN_TABLES = 6;  // DC, then AC, of each component
constexpr int QUICK_BITS = 9;
constexpr int END_OF_IMAGE = 0xD9;

struct Scan {
    u64 file;  // an offset into `tables`; the other offsets are into the file
    int start, file_size;
    int blocks, blocks_per_unit;
    u32 components;               // two bits for each block of a unit
    int huffman[HUFFMAN_TABLES];  // each is 16 counts and then the symbols
};

// A code is its length * 256 + its symbol, or 0 if there is none.
struct Huffman {
    const u8* counts;
    unsigned short quick[1 << QUICK_BITS];

    __device__ int search(u32 next_16_bits, int longest) const {
        u32 first_code = 0;
        const u8* symbols = counts + 16;
#pragma unroll 1
        for (int length = 1; length <= longest; length++) {
            u32 count = __ldg(counts + length - 1),
                index = (next_16_bits >> (16 - length)) - first_code;
            if (index < count) return length * 256 + __ldg(symbols + index);
            symbols += count, first_code = (first_code + count) * 2;
        }
        return 0;
    }

    __device__ int find(u32 next_16_bits) const {
        int code = quick[next_16_bits >> (16 - QUICK_BITS)];
        return code ? code : search(next_16_bits, 16);
    }
};

// Always filled by the same rule, so two readers at the same code are equal.
struct Reader {
    u64 bits;  // the first is the highest
    int at, bit_count;
    int block, coefficient;

    __device__ bool operator!=(const Reader& other) const {
        return bits != other.bits || at != other.at || bit_count != other.bit_count ||
               block != other.block || coefficient != other.coefficient;
    }

    __device__ void fill(const u8* file, int end) {
        while (bit_count < 32 && at < end) {
            u64 byte = __ldg(file + at);
            if (byte == 0xFF && __ldg(file + at + 1) != 0) return;  // a restart marker
            bits |= byte << (56 - bit_count), bit_count += 8;
            at += byte == 0xFF ? 2 : 1;
        }
    }
};

struct Tally {
    int blocks;
    bool damaged;
};

// Reads on until the reader has taken in the byte before `stop`. The scan's data ends at `end`.
__device__ inline Tally read_codes(Reader& reader, int stop, int end, const u8* file,
                                   const Scan& scan, const Huffman* huffman) {
    Tally tally = {};
    for (reader.fill(file, end); reader.at < stop; reader.fill(file, end)) {
        int component = scan.components >> 2 * reader.block & 3;
        int code = huffman[2 * component + (reader.coefficient > 0)].find(reader.bits >> 48);
        int size = code & 15, zeros = code >> 4 & 15, used = code ? (code >> 8) + size : 16;
        if (used > reader.bit_count) {  // at a marker, where only the padding of a byte may be left
            tally.damaged |= reader.bit_count >= 8 || reader.block || reader.coefficient;
            reader = {0, reader.at + 2};
            continue;
        }
        reader.bits <<= used, reader.bit_count -= used;
        if (reader.coefficient == 0)
            reader.coefficient = 1;
        else if (size == 0 && zeros < 15)
            reader.coefficient = 64;
        else
            reader.coefficient += zeros + 1;
        tally.damaged |= !code || reader.coefficient > 64;
        if (reader.coefficient >= 64) {
            tally.blocks++, reader.coefficient = 0;
            if (++reader.block == scan.blocks_per_unit) reader.block = 0;
        }
    }
    return tally;
}

// Checks the one scan of each baseline JPEG.
// Launch:  one block of SCAN_THREADS threads for each Scan.
// Expects: Huffman tables that lie inside the file.
// Result:  whole[i] is 1 if scan i holds exactly its blocks and is followed by the end marker.
//          0 means doubt, not proof of damage.
extern "C" __global__ void __launch_bounds__(SCAN_THREADS, 2)
check_scans(const Scan* scans, const u8* tables, u8* whole) {
    __shared__ Huffman huffman[HUFFMAN_TABLES];
    __shared__ Reader endings[SCAN_THREADS];
    __shared__ int end, blocks;
    const Scan& scan = scans[blockIdx.x];
    const u8* file = tables + scan.file;
    const int thread = threadIdx.x;

    if (thread == 0) end = scan.file_size, blocks = 0;
    if (thread < HUFFMAN_TABLES) huffman[thread].counts = file + scan.huffman[thread];
    __syncthreads();
    static_assert(SCAN_THREADS == 1 << QUICK_BITS);
#pragma unroll 1
    for (Huffman& table : huffman)
        table.quick[thread] = table.search(thread << (16 - QUICK_BITS), QUICK_BITS);
#pragma unroll 4
    for (int at = scan.start + thread; at + 1 < scan.file_size; at += SCAN_THREADS) {
        int next = __ldg(file + at + 1);
        if (__ldg(file + at) == 0xFF && next != 0 && (next & 0xF8) != 0xD0) atomicMin(&end, at);
    }
    __syncthreads();
    if (end == scan.file_size || file[end + 1] != END_OF_IMAGE) {
        if (thread == 0) whole[blockIdx.x] = 0;
        return;
    }

    // The last piece runs into the end marker.
    int piece = max((end - scan.start) / SCAN_THREADS + 1, SHORTEST_PIECE);
    int start = scan.start + thread * piece, stop = min(start + piece, end + 1);
    bool has_piece = start <= end, stale = has_piece;
    Reader beginning = {0, max(start - RUN_UP, scan.start)};
    if (has_piece) read_codes(beginning, start, end, file, scan, huffman);

    Tally tally = {};
    for (int round = 0; round < MOST_ROUNDS && __syncthreads_count(stale); round++) {
        if (stale) {
            Reader reader = beginning;
            tally = read_codes(reader, stop, end, file, scan, huffman);
            endings[thread] = reader;
        }
        __syncthreads();
        stale = has_piece && thread > 0 && beginning != endings[thread - 1];
        if (stale) beginning = endings[thread - 1];
    }
    atomicAdd(&blocks, tally.blocks);
    int doubts = __syncthreads_count(stale || tally.damaged);
    if (thread == 0) whole[blockIdx.x] = doubts == 0 && blocks == scan.blocks;
}
