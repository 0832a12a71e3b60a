// Finds where each block of a scan starts, with a thread for each piece of the scan.
//
// Only reading every code before it shows where a block starts. But a reader that starts at a wrong
// bit soon falls into step with the true one. So each thread guesses the cursor at which its piece
// begins, and guesses are replaced by the cursor at which the piece before ended, until none
// changes. The first piece begins right, so by then all do.
//
// Launch:  see jpeg.cuh; a tile is THREADS pieces.
// Expects: tables that lie inside the file, and `start <= end`. The scan may hold any bytes.
#include "jpeg.cuh"

// A reader may stay out of step for ever, and the whole batch waits for its slowest tile.
constexpr int MOST_ROUNDS = 64;  // photos take about 6, and rarely over 15
constexpr int RESTART_0 = 0xD0, END_OF_IMAGE = 0xD9;
constexpr int LARGEST_DC_SIZE = 15;
constexpr int BLANK_UNIT_BITS = 32;  // in 4:2:0, with the usual tables
constexpr int BLANK_BLOCKS = 24;     // so many in a row are no coincidence

// This thread's piece. The last runs into the end marker.
struct Stretch {
    int index, start, stop;

    __device__ Stretch(const JpegSpec& spec, Tile tile)
        : index(tile.index * THREADS + threadIdx.x),
          start(spec.start + index * PIECE_BYTES),
          stop(min(start + PIECE_BYTES, spec.end + 1)) {}

    __device__ bool exists() const { return start < stop; }
};

// Every thread of the tile must call this.
__device__ inline const Codebook& shared_codebook(const JpegSpec& spec) {
    __shared__ Codebook book;
    copy_together(book, *spec.codebook);
    __syncthreads();
    return book;
}

// The order of a unit's blocks. A copy, so that a loop keeps it in registers.
struct Unit {
    int blocks, first_cb, first_cr;

    __device__ explicit Unit(const JpegSpec& spec)
        : blocks(spec.unit_blocks()),
          first_cb(spec.blocks_before(1)),
          first_cr(spec.blocks_before(2)) {}

    __device__ int component(int block) const { return (block >= first_cb) + (block >= first_cr); }
    __device__ int after(int block) const { return block + 1 == blocks ? 0 : block + 1; }
};

// For a reading that only counts.
struct Unobserved {
    __device__ void require(bool) {}
    __device__ void block(const Tally&, int, const BitReader&) {}
    __device__ void marker(const Tally&, int) {}
};

// Reads on until the byte before `stop` has been taken in. Each turn of the loop moves forward.
template <class Observer>
__device__ inline void read_piece(Cursor& cursor, Tally& tally, int stop, const JpegSpec& spec,
                                  const Codebook& book, Observer& observer) {
    const u8* file = spec.file;
    const int end = spec.end;
    const Unit unit(spec);
    BitReader& reader = cursor.reader;
    for (reader.fill(file, end); reader.at < stop; reader.fill(file, end)) {
        int component = unit.component(cursor.block);
        Code code = reader.peek(cursor.coefficient ? book.ac[component] : book.dc[component]);
        if (code.bits > reader.count) {  // at a marker, where only a byte's padding may be left
            observer.require(reader.count < 8 && cursor.block == 0 && cursor.coefficient == 0);
            observer.marker(tally, reader.at);
            tally = {tally.blocks, tally.markers + 1};
            cursor = {{0, reader.at + 2}};
            continue;
        }
        int number = reader.take(code);
        if (cursor.coefficient == 0) {
            int dc = 0;
#pragma unroll
            for (int c = 0; c < COMPONENTS; c++)  // a variable index would need local memory
                if (c == component) dc = tally.dc[c] += number;
            observer.block(tally, dc, reader);
            tally.blocks++, cursor.coefficient = 1;
        } else if (code.ends_block()) {
            cursor.coefficient = COEFFICIENTS;
        } else {
            cursor.coefficient += code.zeros + 1;
        }
        observer.require(code.valid && cursor.coefficient <= COEFFICIENTS);
        if (cursor.coefficient >= COEFFICIENTS) {
            cursor.coefficient = 0;
            cursor.block = unit.after(cursor.block);
        }
    }
}

// Whether blocks with nothing in them follow, from the start of a unit on.
__device__ inline bool starts_blank_area(BitReader reader, const JpegSpec& spec,
                                         const Codebook& book) {
    auto takes_zero = [&](const Huffman& table) {
        reader.fill(spec.file, spec.end);
        Code code = reader.peek(table);
        if (!code.valid || code.zeros || code.size || code.bits > reader.count) return false;
        return reader.take(code), true;
    };
    const Unit unit(spec);
    for (int i = 0, block = 0; i < BLANK_BLOCKS; i++, block = unit.after(block)) {
        int component = unit.component(block);
        if (!takes_zero(book.dc[component]) || !takes_zero(book.ac[component])) return false;
    }
    return true;
}

// In a blank area the codes repeat, so a reader that is out of step stays so. But there the start
// of a unit can be recognised: this moves `reader` to one in its first bits, if it can.
__device__ inline bool find_blank_area(BitReader& reader, const JpegSpec& spec,
                                       const Codebook& book) {
    BitReader ahead = reader;
    for (int skipped = 0; skipped < BLANK_UNIT_BITS; skipped++) {
        ahead.fill(spec.file, spec.end);
        if (ahead.count == 0) break;
        if (starts_blank_area(ahead, spec, book)) return reader = ahead, true;
        ahead.bits <<= 1, ahead.count--;
    }
    return false;
}

// Rereads the tile's stale pieces until each begins where the one before ends. Blank pieces wait
// for the others, or a passing wrong guess would run through all of them, ahead of its correction.
__device__ inline void settle(Piece& piece, bool stale, bool blank, Stretch stretch,
                              const JpegSpec& spec, const Codebook& book) {
    __shared__ Cursor endings[THREADS];
    for (int round = 0; round < MOST_ROUNDS && __syncthreads_count(stale); round++) {
        if (stale) {
            Unobserved nobody;
            piece.ending = piece.beginning, piece.tally = {};
            read_piece(piece.ending, piece.tally, stretch.stop, spec, book, nobody);
        }
        endings[threadIdx.x] = piece.ending;
        __syncthreads();
        stale = stretch.exists() && threadIdx.x > 0 && piece.beginning != endings[threadIdx.x - 1];
        if (__syncthreads_count(stale && !blank) && blank) stale = false;
        if (stale) piece.beginning = endings[threadIdx.x - 1];
    }
}

// Whether libjpeg takes the table: its codes must fit their lengths, and none may be all ones.
__device__ inline bool set_limits(Huffman& table, const u8* counts) {
    u32 code = 0, symbols = 0;
    bool fits = true;
#pragma unroll 1
    for (int length = 1; length <= LONGEST_CODE; length++, code *= 2) {
        table.offsets[length - 1] = symbols - code;
        symbols += counts[length - 1], code += counts[length - 1];
        table.limits[length - 1] = code << (16 - length);
        fits &= code < 1u << length;
    }
    return fits;
}

__device__ inline void build_codebook(JpegSpec& spec) {
    __shared__ Codebook book;
    const int thread = threadIdx.x;
    auto table = [&](int i) -> Huffman& {
        return i < COMPONENTS ? book.dc[i] : book.ac[i - COMPONENTS];
    };

    if (thread < 2 * COMPONENTS && !set_limits(table(thread), spec.file + spec.huffman[thread]))
        doubt(spec);
    static_assert(THREADS == sizeof(Huffman::symbols));
#pragma unroll 1
    for (int i = 0; i < 2 * COMPONENTS; i++) {
        const u8* counts = spec.file + spec.huffman[i];
        int symbols = 0;
        for (int length = 0; length < LONGEST_CODE; length++) symbols += counts[length];
        int symbol = thread < symbols ? counts[LONGEST_CODE + thread] : 0;
        table(i).symbols[thread] = symbol;
        if (i < COMPONENTS && symbol > LARGEST_DC_SIZE) doubt(spec);
    }
    if (thread < COMPONENTS * COEFFICIENTS) {
        int component = thread / COEFFICIENTS, k = thread % COEFFICIENTS;
        const u8* steps = spec.file + spec.quantisation[component];
        bool wide = steps[0] >> 4;
        book.steps[component][k] = wide ? steps[2 * k + 1] << 8 | steps[2 * k + 2] : steps[k + 1];
    }
    __syncthreads();
#pragma unroll 1
    for (int at = thread; at < 2 * COMPONENTS << QUICK_BITS; at += THREADS) {
        Huffman& huffman = table(at >> QUICK_BITS);
        u32 bits = at % (1 << QUICK_BITS);
        huffman.quick[bits] = huffman.search(bits << (16 - QUICK_BITS), 1, QUICK_BITS);
    }
    __syncthreads();
    copy_together(*spec.codebook, book);
}

// Result:  each spec's codebook, and its `end` at the first marker that is no restart.
extern "C" __global__ void __launch_bounds__(THREADS)
prepare_scans(const int* first_tiles, JpegSpec* specs, int spec_count, const u8*) {
    Tile tile = find_tile(first_tiles, spec_count);
    JpegSpec& spec = specs[tile.spec];
    const u8* file = spec.file;
    int start = spec.start + tile.index * THREADS * PIECE_BYTES;
    int stop = min(start + THREADS * PIECE_BYTES, spec.last_marker), found = stop;
#pragma unroll 8
    for (int at = start + threadIdx.x; at < stop; at += THREADS) {
        int byte = __ldg(file + at), next = __ldg(file + at + 1);
        if (byte == 0xFF && next != 0 && (next & 0xF8) != RESTART_0) found = min(found, at);
    }
    if (found < stop) atomicMin(&spec.end, found);
    if (tile.index == 0) build_codebook(spec);
}

// Result:  pieces that follow on from each other within each tile.
extern "C" __global__ void __launch_bounds__(THREADS, 4)
guess_pieces(const int* first_tiles, const JpegSpec* specs, int spec_count, const u8*) {
    Tile tile = find_tile(first_tiles, spec_count);
    const JpegSpec& spec = specs[tile.spec];
    const Codebook& book = shared_codebook(spec);
    Stretch stretch(spec, tile);
    Piece piece = {{{0, stretch.start}}};
    bool blank = stretch.index > 0 && find_blank_area(piece.beginning.reader, spec, book);
    settle(piece, stretch.exists(), blank, stretch, spec, book);
    spec.pieces[stretch.index] = piece;
    if (threadIdx.x == THREADS - 1) spec.tiles[tile.index].ending = piece.ending;
}

// Result:  pieces that follow on from the tile before too, and the tallies that lead up to each.
extern "C" __global__ void __launch_bounds__(THREADS, 4)
join_pieces(const int* first_tiles, const JpegSpec* specs, int spec_count, const u8*) {
    __shared__ Tally totals[THREADS];
    Tile tile = find_tile(first_tiles, spec_count);
    const JpegSpec& spec = specs[tile.spec];
    const int thread = threadIdx.x;
    Stretch stretch(spec, tile);
    Piece piece = spec.pieces[stretch.index];
    bool stale = thread == 0 && tile.index > 0 && stretch.exists();
    if (stale) piece.beginning = spec.tiles[tile.index - 1].ending;
    settle(piece, stale, false, stretch, spec, shared_codebook(spec));

    Tally total = totals[thread] = piece.tally;
    for (int reach = 1; reach < THREADS; reach *= 2) {
        __syncthreads();
        if (thread >= reach) total = totals[thread - reach].then(total);
        __syncthreads();
        totals[thread] = total;
    }
    __syncthreads();
    piece.tally = thread ? totals[thread - 1] : Tally{};
    spec.pieces[stretch.index] = piece;
    if (thread == THREADS - 1) spec.tiles[tile.index].tally = total;
}

// Notes where blocks start, and whether all is as a whole scan has it.
struct Indexer {
    const JpegSpec& spec;
    BlockStart* blocks;
    u32 block_count;
    bool sound;

    __device__ void require(bool condition) { sound &= condition; }

    __device__ void block(const Tally& before, int dc, const BitReader& reader) {
        require(before.blocks < block_count && dc == short(dc));
        if (sound) blocks[before.blocks] = {reader.bits, reader.at, short(reader.count), short(dc)};
    }

    __device__ void marker(const Tally& before, int at) {
        u64 due = u64(before.markers + 1) * spec.restart_units * spec.unit_blocks();
        int expected = due < block_count ? RESTART_0 + before.markers % 8 : END_OF_IMAGE;
        require(before.blocks == min(due, u64(block_count)));
        require(spec.file[at] == 0xFF && spec.file[at + 1] == expected);
    }
};

// Trusts nothing of the guesses: each piece must end where the next begins, and the last at the
// end marker, after exactly the picture's blocks.
// Result:  every block's start, or doubt.
extern "C" __global__ void __launch_bounds__(THREADS, 4)
index_blocks(const int* first_tiles, JpegSpec* specs, int spec_count, const u8*) {
    Tile tile = find_tile(first_tiles, spec_count);
    JpegSpec& spec = specs[tile.spec];
    const Codebook& book = shared_codebook(spec);
    Stretch stretch(spec, tile);
    if (!stretch.exists()) return;

    Tally tally = {};
    for (int i = 0; i < tile.index; i++) tally = tally.then(spec.tiles[i].tally);
    tally = tally.then(spec.pieces[stretch.index].tally);
    Cursor cursor = stretch.index ? spec.pieces[stretch.index].beginning : Cursor{{0, spec.start}};
    Indexer indexer = {spec, spec.blocks, u32(spec.block_count()), true};
    read_piece(cursor, tally, stretch.stop, spec, book, indexer);

    if (stretch.stop > spec.end)
        indexer.require(cursor.reader.at == spec.end + 2 && tally.blocks == indexer.block_count);
    else
        indexer.require(!(cursor != spec.pieces[stretch.index + 1].beginning));
    if (!indexer.sound) doubt(spec);
}
