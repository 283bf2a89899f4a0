//! Runs single instructions on the processor and in the emulator, and compares all that they change.

use std::arch::{asm, global_asm};
use std::array::from_fn;

use fastrand::Rng;

use super::registers::{LONG_MODE, OFFSETS, area, user};
use super::{Machine, RSP, Registers, World};
use crate::NoClaim;
use crate::value::Value;

const ROUNDS: usize = 150;

/// The x87, SSE, AVX and AVX-512 components of an `XSAVE` area, which fit in `AREA` bytes.
const COMPONENTS: u32 = 0xe7;
const AREA: usize = 3072;

/// The cases use `rax`, `rcx`, `rdx` and `rsi`, and `rdi` points to their memory.
const USED: [usize; 4] = [0, 1, 2, 6];
const RDI: usize = 7;
const STATUS_FLAGS: u64 = 0x8d5;

/// Room for the longest case and a `ret`.
const STRIDE: usize = 32;

/// Declares a test of the instructions that need a feature of the processor.
macro_rules! cases {
    ($name:ident, $feature:tt: $($text:literal)*) => {
        global_asm!(
            ".pushsection .text", ".balign 32", concat!("onward_cases_", stringify!($name), ":"),
            $($text, "ret", ".balign 32",)* ".popsection", options(raw)
        );

        #[test]
        fn $name() {
            if !is_x86_feature_detected!($feature) {
                return eprintln!("not run: this processor lacks {}", $feature);
            }
            let first: usize;
            // SAFETY: this only takes the address of the label above.
            unsafe { asm!(concat!("lea {}, [rip + onward_cases_", stringify!($name), "]"), out(reg) first) };
            let faults: Vec<_> = [$($text),*].iter().enumerate()
                .filter_map(|(index, text)| check(text, first + index * STRIDE).err())
                .collect();
            assert!(faults.is_empty(), "{}", faults.join("\n"));
        }
    };
}

cases! { integers, "sse2":
    "mov al, ch" "mov ah, dl" "mov sil, al" "mov ax, cx" "mov eax, ecx" "mov rax, -5" "mov eax, [rdi + 3]"
    "mov [rdi + 1], cx" "mov qword ptr [rdi + 6], -2" "movzx eax, ch" "movsx rax, byte ptr [rdi]"
    "movsx ax, cl" "movsxd rax, ecx" "lea eax, [rcx + rdx*4 - 7]" "lea rax, [ecx + edx*8 - 1]"
    "lea rax, [rip + 9]" "cbw" "cwde" "cdqe" "cdq" "cqo" "push rcx; pop rax" "push -3; pop rax"
    "add al, cl" "add ax, -3" "add eax, ecx" "add rax, [rdi]" "lock add [rdi], ecx" "adc eax, ecx" "adc rax, rcx"
    "sub al, 7" "sub eax, eax" "sub rax, rcx" "sbb eax, eax" "sbb rax, rcx" "sbb al, cl" "cmp al, cl" "cmp eax, -1"
    "cmp rax, rcx" "cmp word ptr [rdi], 5" "and eax, ecx" "or rax, -16" "lock or qword ptr [rdi], 0" "xor eax, eax" "xor ah, al" "test al, 8"
    "test rax, rcx" "inc eax" "dec rax" "inc byte ptr [rdi]" "neg eax" "neg rax" "not cx" "bswap eax" "bswap rax"
    "shl eax, 1" "shl rax, cl" "shl al, cl" "shr eax, cl" "shr rax, 1" "shr ax, 3" "sar eax, cl" "sar rax, 63" "sar al, 1"
    "rol eax, cl" "rol rax, 1" "ror rax, cl" "ror eax, 1" "rol ax, 8" "imul eax, ecx" "imul rax, rcx, -9" "imul rcx"
    "imul cl" "mul ecx" "mul rcx" "div cl" "div ecx" "div rcx" "idiv cl" "cdq; idiv ecx" "cqo; idiv rcx" "idiv rcx"
    "bt eax, ecx" "bts rax, rcx" "btr eax, 3" "btc rax, 63" "lock bts dword ptr [rdi], 0" "bsf eax, ecx" "bsr rax, rcx"
    "xchg eax, ecx" "xchg [rdi], al" "xadd eax, ecx" "xadd eax, eax" "lock xadd [rdi], rcx" "lock cmpxchg [rdi], ecx"
    "mov al, [rdi]; lock cmpxchg [rdi], cl" "mov eax, [rdi]; lock cmpxchg [rdi], ecx" "lock cmpxchg [rdi], rcx"
    "seto al" "setno al" "setb al" "setae al" "sete al" "setne al" "setbe al" "seta al" "sets al" "setns al" "setp al"
    "setnp al" "setl al" "setge al" "setle al" "setg al" "cmovo ax, cx" "cmovl eax, ecx" "cmovg rax, [rdi]" "pause"
}

cases! { sse, "sse4.1":
    "movaps xmm0, xmm1" "movupd xmm0, [rdi + 4]" "movdqu [rdi + 1], xmm1" "movss xmm0, xmm1" "movss xmm0, [rdi]"
    "movsd xmm0, xmm1" "movsd [rdi], xmm1" "movss [rdi], xmm1" "movd xmm0, eax" "movd eax, xmm1" "movq xmm0, xmm1"
    "movq rax, xmm1" "movq xmm0, [rdi]" "movq [rdi], xmm0" "movlps xmm0, [rdi]" "movhpd xmm0, [rdi]" "movhps [rdi], xmm0"
    "movlpd [rdi], xmm0" "movhlps xmm0, xmm1" "movlhps xmm0, xmm1" "unpcklps xmm0, xmm1" "unpckhps xmm0, xmm1"
    "unpcklpd xmm0, xmm1" "unpckhpd xmm0, xmm0" "punpckldq xmm0, xmm1" "punpckhqdq xmm0, xmm1" "shufps xmm0, xmm1, 0x9c"
    "shufpd xmm0, xmm1, 1" "pshufd xmm0, xmm1, 0x1e" "movddup xmm0, [rdi]" "movshdup xmm0, xmm1" "movsldup xmm0, xmm1"
    "pextrd eax, xmm1, 3" "pextrq [rdi], xmm1, 1" "extractps eax, xmm1, 2" "pinsrd xmm0, eax, 2" "pinsrq xmm0, [rdi], 1"
    "insertps xmm0, xmm1, 0x98" "insertps xmm0, [rdi], 0x71" "blendps xmm0, xmm1, 6" "blendvpd xmm1, xmm2"
    "blendvps xmm1, [rdi]" "movmskps eax, xmm1" "movmskpd eax, xmm1" "andps xmm0, [rdi]" "andnpd xmm0, xmm1"
    "orpd xmm0, xmm1" "xorps xmm0, xmm0" "pxor xmm0, xmm1" "pand xmm0, xmm1" "pandn xmm0, xmm1" "por xmm0, xmm1"
    "paddd xmm0, xmm1" "psubq xmm0, xmm1" "pcmpeqd xmm0, xmm0" "pcmpeqq xmm0, xmm1" "addss xmm0, xmm1" "addsd xmm0, [rdi]"
    "addps xmm0, xmm1" "subss xmm0, [rdi]" "subpd xmm0, xmm1" "mulps xmm0, xmm1" "mulpd xmm0, xmm1" "divps xmm0, xmm1"
    "divpd xmm0, xmm1" "minps xmm0, xmm1" "minsd xmm0, xmm1" "maxpd xmm0, xmm1" "sqrtss xmm0, xmm1" "sqrtpd xmm0, xmm1"
    "roundsd xmm0, xmm1, 9" "roundps xmm0, xmm1, 10" "roundpd xmm0, xmm1, 11" "roundss xmm0, xmm1, 4"
    "cmpeqps xmm0, xmm1" "cmpltsd xmm0, xmm1" "cmpless xmm0, xmm1" "cmpunordpd xmm0, xmm1" "cmpneqps xmm0, xmm1"
    "cmpnltpd xmm0, xmm1" "cmpnleps xmm0, xmm1" "cmpordps xmm0, xmm1" "comiss xmm0, xmm1" "ucomisd xmm0, [rdi]"
    "cvtss2sd xmm0, xmm1" "cvtsd2ss xmm0, [rdi]" "cvtps2pd xmm0, xmm1" "cvtpd2ps xmm0, xmm1" "cvtsi2ss xmm0, rax"
    "cvtsi2sd xmm0, eax" "cvtsi2sd xmm0, qword ptr [rdi]" "cvtdq2pd xmm0, xmm1" "cvtdq2ps xmm0, xmm1"
    "cvttsd2si eax, xmm1" "cvttss2si rax, [rdi]" "cvtsd2si rax, xmm1" "cvtss2si eax, xmm1" "stmxcsr [rdi]; ldmxcsr [rdi]"
    "haddpd xmm0, xmm1" "haddps xmm0, xmm1" "psllq xmm0, 1" "psrld xmm0, 31" "psrlq xmm0, 64" "psrldq xmm0, 5"
    "pcmpeqb xmm0, [rdi]" "pcmpeqw xmm0, xmm1" "pminub xmm0, xmm1" "pmovmskb eax, xmm1" "punpcklbw xmm0, xmm0"
    "punpcklwd xmm0, xmm1"
}

cases! { avx, "avx2":
    "andn eax, ecx, edx" "shlx eax, ecx, edx" "shrx rax, rcx, rdx" "sarx eax, ecx, edx" "rorx rax, rcx, 7"
    "popcnt eax, ecx" "lzcnt eax, ecx" "tzcnt rax, rcx" "vzeroupper" "vmovapd ymm0, ymm1" "vmovups [rdi], ymm1"
    "vmovss xmm0, xmm1, xmm2" "vmovsd xmm0, [rdi]" "vmovq xmm0, rax" "vmovhpd xmm0, xmm1, [rdi]" "vmovhlps xmm0, xmm1, xmm2"
    "vunpckhpd ymm0, ymm1, ymm2" "vunpcklps ymm0, ymm1, ymm2" "vshufps ymm0, ymm1, ymm2, 0x4e" "vshufpd ymm0, ymm1, ymm2, 9"
    "vpermilpd ymm0, ymm1, 6" "vpermilps xmm0, xmm1, 0x1b" "vmovddup ymm0, ymm1" "vbroadcastss ymm0, xmm1"
    "vbroadcastsd ymm0, [rdi]" "vpbroadcastd xmm0, [rdi]" "vextractf128 xmm0, ymm1, 1" "vextracti128 [rdi], ymm1, 1"
    "vinsertf128 ymm0, ymm1, xmm2, 1" "vpinsrd xmm0, xmm1, eax, 1" "vinsertps xmm0, xmm1, xmm2, 0x10"
    "vblendpd ymm0, ymm1, ymm2, 5" "vblendvps ymm0, ymm1, ymm2, ymm3" "vmovmskpd eax, ymm1" "vxorps xmm0, xmm1, xmm1"
    "vandnpd ymm0, ymm1, ymm2" "vaddss xmm0, xmm1, xmm2" "vsubpd ymm0, ymm1, [rdi]" "vdivsd xmm0, xmm1, xmm2"
    "vmaxss xmm0, xmm1, xmm2" "vsqrtsd xmm0, xmm1, xmm2" "vsqrtps ymm0, ymm1" "vroundsd xmm0, xmm1, xmm2, 9"
    "vcmpps ymm0, ymm1, ymm2, 8" "vcmpps ymm0, ymm1, ymm2, 9" "vcmpps ymm0, ymm1, ymm2, 11" "vcmpps ymm0, ymm1, ymm2, 12"
    "vcmppd ymm0, ymm1, ymm2, 29" "vcmpsd xmm0, xmm1, xmm2, 30" "vucomiss xmm0, xmm1" "vcvtss2sd xmm0, xmm1, xmm2"
    "vcvtpd2ps xmm0, ymm1" "vcvtps2pd ymm0, xmm1" "vcvtsi2sd xmm0, xmm1, rax" "vcvttsd2si rax, xmm1"
    "vfmadd132ss xmm0, xmm1, xmm2" "vfmadd213sd xmm0, xmm1, [rdi]" "vfmadd231pd ymm0, ymm1, ymm2"
    "vfmsub132pd ymm0, ymm1, ymm2" "vfnmadd213ps ymm0, ymm1, ymm2" "vfnmsub231ps ymm0, ymm1, ymm2"
    "mulx rax, rsi, rcx" "mulx eax, eax, [rdi]" "vhaddpd ymm0, ymm1, ymm2" "vpermpd ymm0, ymm1, 0x39" "vpslld ymm0, ymm1, 3"
    "vperm2f128 ymm0, ymm1, ymm2, 0x21" "vperm2i128 ymm0, ymm1, ymm2, 0x83" "vpsrldq ymm0, ymm1, 8" "bzhi eax, ecx, edx"
    "bzhi rax, rcx, rdx" "blsr eax, ecx" "blsmsk rax, rcx" "movbe eax, [rdi]" "movbe [rdi], rcx" "vpbroadcastb ymm0, xmm1"
    "vpcmpeqb ymm0, ymm1, ymm2" "vpminud ymm0, ymm1, ymm2" "vpmovmskb eax, ymm1"
}

cases! { avx512, "avx512vl":
    "kmovw k1, eax" "kmovb eax, k1" "kmovd k1, k2" "kmovq [rdi], k1" "vmovapd zmm17, zmm1" "vmovdqu8 ymm0 {k1}, [rdi]"
    "vmovdqa32 zmm0 {k1}{z}, zmm18" "vmovsd xmm0 {k1}, xmm1, xmm2" "vmovss xmm0 {k1}{z}, [rdi]" "vmovsd xmm0 {k1}, [rdi]"
    "vandpd xmm0, xmm1, [rdi]{1to2}" "vxorps ymm0, ymm1, [rdi]{1to8}" "vaddpd zmm0 {k2}, zmm1, zmm20"
    "vaddsd xmm16 {k1}, xmm1, xmm2" "vfmadd231ps zmm0 {k1}, zmm1, [rdi]{1to16}" "vcmpltsd k1, xmm1, xmm2"
    "vcmpleps k1 {k2}, zmm1, zmm2" "vpcmpeqd k1, ymm1, ymm1" "vpternlogq xmm0, xmm1, xmm2, 0xd8"
    "vpternlogd zmm0, zmm1, [rdi]{1to16}, 0x6a" "vrndscalesd xmm0, xmm1, xmm2, 9" "vcvtusi2sd xmm0, xmm1, rax"
    "vcvtusi2ss xmm0, xmm1, eax" "vextractf64x4 ymm0, zmm1, 1" "vextractf64x2 xmm0, ymm1, 1" "vextractf32x4 xmm0, zmm1, 3"
    "vinsertf64x2 zmm0, zmm1, xmm2, 2" "vpbroadcastq ymm0, rax" "vshufpd zmm0, zmm1, zmm2, 0xa6" "vcvtpd2ps ymm0, zmm1"
    "valignq ymm0, ymm1, ymm2, 3" "valignd zmm0, zmm1, zmm2, 21" "vpermq zmm0, zmm1, 0x4e" "vpbroadcastb ymm17, esi"
    "vpcmpb k1, ymm1, [rdi], 0" "vpcmpb k1 {k2}, zmm1, zmm2, 1" "vpcmpub k1, ymm1, ymm2, 4" "vpcmpd k1, ymm1, ymm2, 6"
    "vpcmpuq k1, ymm1, ymm2, 2" "vpcmpud k1, ymm1, ymm2, 7" "vptestmb k1, ymm1, ymm2" "vptestnmb k1 {k2}, ymm1, ymm1"
    "kord k1, k2, k3" "kunpckdq k1, k2, k3" "kortestb k1, k2" "kortestd k1, k1" "kortestq k1, k2" "ktestd k1, k2"
}

cases! { x87, "sse2":
    "fld st(1)" "fld dword ptr [rdi]" "fld qword ptr [rdi]" "fld tbyte ptr [rdi]" "fild dword ptr [rdi]"
    "fild qword ptr [rdi]" "fldz" "fld1" "fst st(2)" "fstp st(0)" "fstp st(1)" "fst dword ptr [rdi]" "fstp qword ptr [rdi]"
    "fstp tbyte ptr [rdi]" "fxch st(2)" "fabs" "fchs" "fsqrt" "fadd st, st(1)" "faddp st(2), st" "fadd dword ptr [rdi]"
    "fmul st(1), st" "fmulp st(1), st" "fsub st, st(2)" "fsub st(2), st" "fsubp st(1), st" "fsubr qword ptr [rdi]"
    "fsubrp st(1), st" "fdiv st, st(1)" "fdivp st(1), st" "fdivr st(1), st" "fdivrp st(2), st" "fcomi st, st(1)"
    "fucomip st, st(2)"
}

/// All that a case can read or change.
#[derive(Clone)]
#[repr(C, align(64))]
struct State {
    area: [u8; AREA],
    memory: [u64; 8],
    general: [u64; 4],
    flags: u64,
}

/// Random bits, with the edges of integers and of both floating-point formats made likely.
fn word(random: &mut Rng) -> u64 {
    let doubles = [
        0.0,
        1.0,
        2.5,
        1e-9,
        3e9,
        1e300,
        1e-310,
        f64::MIN_POSITIVE,
        f64::INFINITY,
        f64::NAN,
    ];
    let singles = [
        0.0,
        1.0,
        0.5,
        1e-9,
        3e9,
        1e38,
        1e-40,
        f32::MIN_POSITIVE,
        f32::INFINITY,
        f32::NAN,
    ];
    // Either sign, and now and then the next number.
    let near = |random: &mut Rng, bits: u64, width: u32| {
        bits ^ (random.u64(..2) << (width - 1)) ^ (random.u64(..4) / 3)
    };
    let single = |random: &mut Rng| {
        let bits = singles[random.usize(..singles.len())].to_bits();
        near(random, bits.into(), 32)
    };
    match random.u8(..6) {
        0 => random.u64(..),
        1 => random.i64(-3..70) as u64,
        2 => {
            let width = 8 << random.u8(..4);
            near(random, 0, width).wrapping_sub(random.u64(..2))
        }
        3 => single(random) << 32 | single(random),
        _ => {
            let bits = doubles[random.usize(..doubles.len())].to_bits();
            near(random, bits, 64)
        }
    }
}

impl State {
    fn random(random: &mut Rng) -> Self {
        let mut area = [0; AREA];
        let mut put = |at: usize, bytes: &[u8]| area[at..at + bytes.len()].copy_from_slice(bytes);
        let mut fill = |start: usize, words: usize| {
            (0..words).for_each(|index| put(start + 8 * index, &word(random).to_le_bytes()))
        };
        fill(area::XMM, 8);
        let mut in_use = 3_u64;
        let (avx, avx512) = (
            is_x86_feature_detected!("avx"),
            is_x86_feature_detected!("avx512f"),
        );
        for (component, words, present) in [
            (2, 8, avx),
            (5, 8, avx512),
            (6, 16, avx512),
            (7, 40, avx512),
        ] {
            if present {
                fill(OFFSETS[component], words);
                in_use |= 1 << component;
            }
        }
        put(area::COMPONENTS, &in_use.to_le_bytes());
        // By turns the default, denormals as zero, flush to zero, and both.
        put(
            area::MXCSR,
            &(0x1f80 | random.u32(..2) << 6 | random.u32(..2) << 15).to_le_bytes(),
        );
        // Three numbers on the x87 stack, whose top is then register 5.
        put(area::X87_CONTROL, &0x37f_u16.to_le_bytes());
        put(area::X87_STATUS, &(5_u16 << 11).to_le_bytes());
        put(area::X87_TAGS, &[0xe0]);
        for index in 0..3 {
            let exponent = [0x3fff_u16, 0x4000, 0xbfff, 0x3fb0, 0x7fff][random.usize(..5)];
            put(
                area::X87 + 16 * index,
                &(word(random) | 1 << 63).to_le_bytes(),
            );
            put(area::X87 + 16 * index + 8, &exponent.to_le_bytes());
        }
        Self {
            area,
            memory: from_fn(|_| word(random)),
            general: from_fn(|_| word(random)),
            flags: random.u64(..) & STATUS_FLAGS,
        }
    }

    fn run(&mut self, code: usize) {
        let mut saved = self.clone();
        saved.area.fill(0);
        // SAFETY: a case changes only the registers in `USED`, the flags, the 64 bytes at `rdi`
        // and the state that is saved and restored around it. Both areas are aligned and large
        // enough, and the emulator has ruled out a fault.
        unsafe {
            asm!(
                "mov eax, {components}", "xor edx, edx", "xsave [r9]", "xrstor [r8]",
                "mov rax, r10", "mov rdx, r11", "push r12", "popfq",
                "call r13",
                "pushfq", "pop r12", "mov r10, rax", "mov r11, rdx",
                "mov eax, {components}", "xor edx, edx", "xsave [r8]", "xrstor [r9]",
                components = const COMPONENTS, out("rax") _, out("rdx") _,
                in("r8") &raw mut self.area, in("r9") &raw mut saved.area, in("rdi") &raw mut self.memory,
                inout("r10") self.general[0], inout("rcx") self.general[1], inout("r11") self.general[2],
                inout("rsi") self.general[3], inout("r12") self.flags, in("r13") code,
            );
        }
    }

    /// The emulator's view, with the stack in `stack`.
    fn machine(&self, code: usize, stack: &[u64]) -> Machine {
        let mut words = [0; 27];
        for (register, value) in USED.into_iter().zip(self.general) {
            words[user::GENERAL[register]] = value;
        }
        words[user::GENERAL[RDI]] = self.memory.as_ptr() as u64;
        words[user::GENERAL[RSP]] = stack.as_ptr_range().end as u64;
        (words[user::RIP], words[user::EFLAGS]) = (code as u64, self.flags);
        (words[user::CS], words[user::ORIG_RAX]) = (LONG_MODE, u64::MAX);
        Machine::new(&Registers::from_ptrace(&words, &self.area).expect("the area is complete"))
    }
}

/// The registers that a case may use.
fn values(machine: &mut Machine) -> impl Iterator<Item = &mut Value> {
    let general = machine
        .general
        .iter_mut()
        .enumerate()
        .filter(|(index, _)| USED.contains(index));
    let vectors = machine.vectors.iter_mut().flat_map(|vector| &mut vector.0);
    let x87 = machine.x87.iter_mut().flat_map(|number| &mut number.0);
    general
        .map(|(_, value)| value)
        .chain(&mut machine.flags.0)
        .chain(&mut machine.masks)
        .chain(vectors)
        .chain(x87)
}

/// Runs up to the case's `ret`, and gives the registers and then the memory.
fn emulate(mut machine: Machine, state: &State) -> Result<Vec<Value>, NoClaim> {
    let mut reader = |address: u64, buffer: &mut [u8]| {
        // SAFETY: cases read their code, their memory and their stack, and a block lies within the
        // page of what is read. The kernel makes the copy, so no rule of Rust's applies to it.
        unsafe {
            let local = libc::iovec {
                iov_base: buffer.as_mut_ptr().cast(),
                iov_len: buffer.len(),
            };
            let remote = libc::iovec {
                iov_base: address as *mut _,
                ..local
            };
            libc::process_vm_readv(libc::getpid(), &local, 1, &remote, 1, 0)
                == buffer.len() as isize
        }
    };
    let mut world = World::new(&mut reader, crate::GLANCE);
    while world.decode(machine.pc)?.instruction.code() != iced_x86::Code::Retnq {
        machine.step(&mut world)?;
    }
    let mut results: Vec<_> = values(&mut machine).map(|value| *value).collect();
    for word in &state.memory {
        results.push(
            machine
                .changes
                .load(&mut world.image, &raw const *word as u64, 8)?,
        );
    }
    Ok(results)
}

/// Every bit that the emulator calls known must be the processor's, also when it starts with some
/// bits forgotten. And when it starts with all of them, it must mostly know the result.
fn check(text: &str, code: usize) -> Result<(), String> {
    let mut random = Rng::with_seed(code as u64 % 4096);
    let stack = [0; 4];
    let mut fully_known = 0;
    for round in 0..ROUNDS {
        let mut state = State::random(&mut random);
        let mut machine = state.machine(code, &stack);
        let exact = match emulate(machine.clone(), &state) {
            Ok(results) => results,
            Err(NoClaim::MayFault(_)) => continue,
            Err(reason) => return Err(format!("{text}: {reason:?}")),
        };
        for value in values(&mut machine)
            .filter(|_| random.bool())
            .collect::<Vec<_>>()
        {
            // A flag has one bit, and an exponent sixteen.
            let width = if value.least() > 0xffff { 64 } else { 1 };
            let forgotten =
                (random.u64(..) & random.u64(..) << random.u8(..64)) & crate::value::mask(width);
            value.widen(Value::exact(value.least() ^ forgotten));
        }
        let vague = emulate(machine, &state).ok();
        state.run(code);
        let mut expected: Vec<_> = values(&mut state.machine(code, &stack))
            .map(|value| value.least())
            .collect();
        expected.extend(state.memory);
        for results in [Some(&exact), vague.as_ref()].into_iter().flatten() {
            let wrong = |(value, &bits): (&Value, &u64)| {
                bits & value.least() != value.least() || bits & !value.greatest() != 0
            };
            if results.len() != expected.len() {
                return Err(format!("{text}: the x87 stack has the wrong depth"));
            } else if let Some(index) = results.iter().zip(&expected).position(wrong) {
                return Err(format!(
                    "{text}: round {round}, value {index} is {:x?}, not {:x}",
                    results[index], expected[index]
                ));
            }
        }
        let flags = USED.len()..USED.len() + 5;
        let known = |(index, value): (usize, &Value)| {
            flags.contains(&index) || value.get().is_some() || text.starts_with("stmxcsr")
        };
        fully_known += usize::from(exact.iter().enumerate().all(known));
    }
    if fully_known < ROUNDS / 10 {
        Err(format!("{text}: known in only {fully_known} rounds"))
    } else {
        Ok(())
    }
}

#[test]
fn fuzz_machine_code() {
    const CODE: u64 = 0x1000;
    let samples: [&[u8]; 4] = [
        // inc rcx; cmp dword [rdi], 1; pause; jne back
        b"\x48\xff\xc1\x83\x3f\x01\xf3\x90\x75\xf6",
        // push rax; call next; shl rax, cl; idiv rsi; pop rax; pop rax; jmp back
        b"\x50\xe8\0\0\0\0\x48\xd3\xe0\x48\xf7\xfe\x58\x58\xeb\xf0",
        // addsd xmm0, xmm1; vpshufb ymm2, ymm2, [rdi]; ucomisd xmm0, xmm1; jmp back
        b"\xf2\x0f\x58\xc1\xc4\xe2\x6d\x00\x17\x66\x0f\x2e\xc1\xeb\xf1",
        // fld1; fadd qword [rdi]; fistp dword [rdi + 8]; lock cmpxchg [rdi], ecx; jmp back
        b"\xd9\xe8\xdc\x07\xdb\x5f\x08\xf0\x0f\xb1\x0f\xeb\xf3",
    ];
    let (mut random, mut xsave) = (Rng::with_seed(0), [0; AREA]);
    xsave[area::X87_CONTROL..][..2].copy_from_slice(&0x37f_u16.to_le_bytes());
    xsave[area::MXCSR..][..2].copy_from_slice(&0x1f80_u16.to_le_bytes());
    onward_fuzz::bytes(&samples, |code| {
        let mut registers = from_fn(|_| word(&mut random));
        for (index, value) in [(user::CS, LONG_MODE), (user::EFLAGS, 0), (user::RIP, CODE)] {
            registers[index] = value;
        }
        let registers = Registers::from_ptrace(&registers, &xsave).unwrap();
        // The code is repeated over all of memory.
        let mut read = |address: u64, into: &mut [u8]| {
            let start = address.wrapping_sub(CODE) as usize % code.len().max(1);
            let bytes = code.iter().cycle().skip(start);
            into.iter_mut()
                .zip(bytes)
                .for_each(|(to, from)| *to = *from);
            !code.is_empty()
        };
        crate::examine(&registers, &mut read, crate::GLANCE).is_ok()
    });
}
