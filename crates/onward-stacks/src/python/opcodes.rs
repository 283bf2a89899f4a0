//! What each opcode of each release does, as far as the reading of loops needs to know.
//!
//! `scripts/python_opcodes.py` prints an entry from an interpreter's own tables.
//!
//! | Letters | Opcodes |
//! |---|---|
//! | `g` `n` `f` `F` `d` | Load a global, a name, a local, two locals, a cell |
//! | `G` `s` `S` `L` `D` | Store a global or a name, a local, two locals, one and load another, a cell |
//! | `a` `A` `I` `k` | Load an attribute, store one, store an item, load a constant |
//! | `c` `p` `i` `w` `W` | Call, discard, iterate, await (from 3.11, and before) |
//! | `j` `b` `J` | Jump forwards, backwards, to an offset |
//! | `?` `<` `Q` | The same on a condition |
//! | `r` `R` `e` | Return, raise, raise again |
//! | `h` `y` | Set a handler up (up to 3.10), yield |
//! | `x` `.` `!` | Extend the next argument; anything else; one that hides the real opcode |
//!
//! A second letter says what it does to the value stack. [`Effect::of`](super::Effect) decodes that.

/// The first release in [`RELEASES`].
const OLDEST: u8 = 9;

/// Facts by opcode.
pub(super) struct Opcodes {
    letters: &'static [u8; 256],
    effects: &'static [u8; 256],
    /// How many cache entries follow the instruction, in hexadecimal. It is empty if none do.
    caches: &'static [u8],
}

impl Opcodes {
    pub fn of(minor: u8) -> Option<&'static Self> {
        RELEASES.get(usize::from(minor.checked_sub(OLDEST)?))
    }

    pub fn letter(&self, opcode: u8) -> u8 {
        self.letters[usize::from(opcode)]
    }

    pub fn effect(&self, opcode: u8) -> u8 {
        self.effects[usize::from(opcode)]
    }

    /// The instruction's length in bytes, with its caches.
    pub fn length(&self, opcode: u8) -> usize {
        let digit = self.caches.get(usize::from(opcode));
        2 + 2 * digit
            .and_then(|&digit| char::from(digit).to_digit(16))
            .unwrap_or(0) as usize
    }
}

#[rustfmt::skip]
static RELEASES: [Opcodes; 7] = [
    // 3.9
    Opcodes {
        letters: b"!p.....!!....!!...!..!........!!!!!!!!!!!!!!!!!!e..i.!....!.II..\
            ........W.......!!.r..y.!.G..i.A.G.!kn....a...jQQJQQg..!!Qh!fs.!\
            !!Rc..!.dD.!!cchx....!!!!!h...!!ac....!!!!!!!!!!!!!!!!!!!!!!!!!!\
            !!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!",
        effects: b".-rRd....-11!..122.22.22222222.........................222.2..22\
            2222.......22222...e...-..-....-.-..--nnn.-<..-FT-ft-i2...-.--..\
            ...c.n..--...k..-..........v.n..-c..............................\
            ................................................................",
        caches: b"",
    },
    // 3.10
    Opcodes {
        letters: b"!p.....!!....!!...!..!.............!!!!!!!!!!!!!!..i.!....!.II..\
            ........W.......!!.r..y.!.G..i.A.G..kn....a...jQQJQQg..e!Qh!fs.!\
            !.Rc..!.dD.!!cchx....!!!.!h...!!ac....!!!!!!!!!!!!!!!!!!!!!!!!!!\
            !!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!",
        effects: b".-rRd....-11!..122.22.22222222.........................222.2..22\
            2222.......22222...e...-..-....-.-..--nnn.-<..-FT-ft-i2...-.--..\
            ...c.n..--...k..-..........v.n..-c..............................\
            ................................................................",
        caches: b"",
    },
    // 3.11
    Opcodes {
        letters: b".p....................ccc.........x...baaaaakffgg..i...gaaaaIIaa\
            ...................r..y...G..i.A.G..kn....a...j??.??g..e...wfs..\
            ??R...b..dD.b.c.x........AA...AAas.....sIIIc.<<<<....!!!!!!!!!!!\
            !!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!",
        effects: b".--222222-11!221222222ccc2<<<<....-...-----------......-----..--\
            ----....--..------.e......-....-.-.s--nnn.-<..-FT-ft-i2.y-2.--.-\
            Oo...n--.--.--.--....---.--v.n----....--...cwOoft...............\
            ................................................................",
        caches: b"00011111100001101444444444222200000000044444000550000005aaaa10aa\
            1111000011001111110000000000100400000000004200000100500001100001\
            00000000000001010000000004400044a0000010111400000111100000000000\
            0000000000000000000000000000000000000000000000000000000000000000",
    },
    // 3.12
    Opcodes {
        letters: b".p.....................cc..Icc....c...ccccccccccc..i....c...IIii\
            ii....a.aa..aaaaaaark.f.f.G..i.A.G..kn....a...jggA??g..e.r.wfs.f\
            ??R...b..dD.b.c.x...A.y..As...sII.......w!!c.....!!!!!!!!!!!!!!!\
            !!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!.??.crycjbri??..!!!",
        effects: b".--...222-21!2212.22222cc23.cc....c...ccccccccccc.......c<<<....\
            ......-.--..-------e-.-.-.-....-.-.s--nnn.-<..----ft-i2.yE2.--.-\
            Oo...n--.--.-...-...--.-.--v.n-............cw...................\
            ..............................................oO-ce..--E.ft.....",
        caches: b"0000001110100110101111133100330000300033333333333000000031111011\
            1111009099009999999000000000110400000000009100044400400000110000\
            0000000000000100000040000400000111000011100300000000000000000000\
            0000000000000000000000000000000000000000000001000300000010000000",
    },
    // 3.13
    Opcodes {
        letters: b".........I........i.............p...r.II.............cc..c......\
            ......!xi....bbj..akdf.fF..gn....????Rerw...ADsLSGG...y!!!!!!!!!\
            !!!!!!!!!!!!!!!!!!!!!.............cccccccccccccccccccc.....iiiia\
            aaaaaaaaaaagg...wAAAII.........!!!!!!!!!!!!!...rry.iccc!jb????!!",
        effects: b"...232........12..............-.-.-.e...-11!.2.n.nnnnc...k<21y-.\
            .......-....i---..----.--..--.-..foOt..E....-------s............\
            .....................-222222222222cccccccccccccccccccc<<<22....-\
            -------------..-.---..------................-..eE...ck..--tfoO..",
        caches: b"0001010000000000000000000000000000000001300001000000030000110000\
            0000000010000100009000000004010001111000100040000000010000000000\
            0000000000000000000000111111111111333333333333333333331111111119\
            9999999999944110144411333333111000000000000000000011300001111100",
    },
    // 3.14
    Opcodes {
        letters: b"....c...I......i...............p...r.II.............c..c........\
            .....xi....bbj..a.kdf.fFfF..gn......????Rew...ADsLSGG...y!!!!!!!\
            ...............ccccccccccccccccccccccc.....iiiibbaaaaaaaaaaaaakk\
            gg...wAAAII.........!!!!!!!!!!!!!!!!!!!!!!...i!j.????.ry..cccb!!",
        effects: b".3.2........12.............--..-.-.e...-11!.2.n.nnnnc..k<21y-...\
            .....-....i---..-M---.----..--m..-..foOt......-------s..........\
            -22222222222222cccccccckkkcccccccccccc<<<22....-----------------\
            --..-.---..------..............................--tfoO-e...ck.-..",
        caches: b"0005000000000000000000000000000000000013000050000000300311000000\
            0000001000010000900000000000400010001111001000400000000100000000\
            0555555555555553333333333333333333333311111111111999999999999900\
            4411014441133333311100000000000000000000000001000111100001330100",
    },
    // 3.15
    Opcodes {
        letters: b"....c...I......i.............p...r.II.............c..c..........\
            ...xi.....bbj..a.kdf.fFfF..gn......????Rew...ADsLSGG...y!!!!!!!!\
            ................ccccccccccccccccccccccccc.....iiiii..bbaaaaaaaaa\
            aaaagg....wwwAAAII.........!!!!!!!!!!!!!!...i!j.????.ry..cccb!!.",
        effects: b".3.2........12...........--..-.-.e...-11!.2.n.nnnnc..k<21y-.....\
            ...-.....i---..-M---.----..--m..-..foOt......-------s...........\
            -222222222222222ccccccc..ckkkcccccccccccc<<<22.......-----------\
            ------..--...---..------......................--tfoO-e...ck.-...",
        caches: b"0005100000000000000000000000000000001300005000000030031100000000\
            0000101000100009000000000004000100011110010004000000001000000000\
            1555555555555555333333311333333333333333311111111111111999999999\
            9999441111111444113333331110000000000000000010001111100013311000",
    },
];
