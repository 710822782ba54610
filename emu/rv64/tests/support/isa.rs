//! The instruction set as a table of bit patterns, kept apart from the decoder that it checks.

/// What a random program must arrange before it can use an instruction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Needs {
    Nothing,
    /// `rs1` points at memory, and the offset is a multiple of this size.
    Load(u32),
    Store(u32),
    Atomic,
    /// The register in bits 9 to 7 points at memory.
    ShortAccess,
    StackAccess,
    Branch,
    Jump,
    JumpRegister,
    ShortBranch,
    ShortJump,
    ShortJumpRegister,
    /// Its effect cannot be compared between two engines.
    Environment,
}

#[derive(Clone, Copy, Debug)]
pub struct Pattern {
    pub name: &'static str,
    pub mask: u32,
    pub bits: u32,
    /// Fields that must not be all zero.
    pub non_zero: u32,
    pub needs: Needs,
}

impl Pattern {
    pub fn matches(&self, word: u32) -> bool {
        word & self.mask == self.bits && (self.non_zero == 0 || word & self.non_zero != 0)
    }
}

const OPCODE: u32 = 0x7f;
const FUNCT3: u32 = 0x707f;
const FUNCT6: u32 = 0xfc00_707f;
const FUNCT7: u32 = 0xfe00_707f;
const FUNCT12: u32 = 0xfff0_707f;
const AMO: u32 = 0xf800_707f;
const SHORT: u32 = 0xe003;

/// Rows of `(mask, non-zero fields, needs, "name=bits ...")`.
#[rustfmt::skip]
const ROWS: &[(u32, u32, Needs, &str)] = {
    use Needs::*;
    &[
        (OPCODE, 0, Nothing, "lui=37 auipc=17"),
        (OPCODE, 0, Jump, "jal=6f"),
        (FUNCT3, 0, JumpRegister, "jalr=67"),
        (FUNCT3, 0, Branch, "beq=63 bne=1063 blt=4063 bge=5063 bltu=6063 bgeu=7063"),
        (FUNCT3, 0, Load(1), "lb=3 lbu=4003"),
        (FUNCT3, 0, Load(2), "lh=1003 lhu=5003"),
        (FUNCT3, 0, Load(4), "lw=2003 lwu=6003"),
        (FUNCT3, 0, Load(8), "ld=3003"),
        (FUNCT3, 0, Store(1), "sb=23"),
        (FUNCT3, 0, Store(2), "sh=1023"),
        (FUNCT3, 0, Store(4), "sw=2023"),
        (FUNCT3, 0, Store(8), "sd=3023"),
        (FUNCT3, 0, Nothing, "addi=13 slti=2013 sltiu=3013 xori=4013 ori=6013 andi=7013 addiw=1b \
            fence=f fence.i=100f"),
        (FUNCT6, 0, Nothing, "slli=1013 srli=5013 srai=40005013 slli.uw=800101b rori=60005013 \
            bclri=48001013 bexti=48005013 binvi=68001013 bseti=28001013"),
        (FUNCT7, 0, Nothing, "slliw=101b srliw=501b sraiw=4000501b roriw=6000501b \
            add=33 sub=40000033 sll=1033 slt=2033 sltu=3033 xor=4033 srl=5033 sra=40005033 \
            or=6033 and=7033 addw=3b subw=4000003b sllw=103b srlw=503b sraw=4000503b \
            mul=2000033 mulh=2001033 mulhsu=2002033 mulhu=2003033 div=2004033 divu=2005033 \
            rem=2006033 remu=2007033 mulw=200003b divw=200403b divuw=200503b remw=200603b \
            remuw=200703b add.uw=800003b sh1add=20002033 sh2add=20004033 sh3add=20006033 \
            sh1add.uw=2000203b sh2add.uw=2000403b sh3add.uw=2000603b andn=40007033 orn=40006033 \
            xnor=40004033 max=a006033 maxu=a007033 min=a004033 minu=a005033 rol=60001033 \
            ror=60005033 rolw=6000103b rorw=6000503b bclr=48001033 bext=48005033 binv=68001033 \
            bset=28001033"),
        (FUNCT12, 0, Nothing, "clz=60001013 ctz=60101013 cpop=60201013 sext.b=60401013 \
            sext.h=60501013 clzw=6000101b ctzw=6010101b cpopw=6020101b zext.h=800403b \
            orc.b=28705013 rev8=6b805013"),
        (0xf9f0_707f, 0, Atomic, "lr.w=1000202f lr.d=1000302f"),
        (AMO, 0, Atomic, "sc.w=1800202f amoswap.w=800202f amoadd.w=202f amoxor.w=2000202f \
            amoand.w=6000202f amoor.w=4000202f amomin.w=8000202f amomax.w=a000202f \
            amominu.w=c000202f amomaxu.w=e000202f sc.d=1800302f amoswap.d=800302f amoadd.d=302f \
            amoxor.d=2000302f amoand.d=6000302f amoor.d=4000302f amomin.d=8000302f \
            amomax.d=a000302f amominu.d=c000302f amomaxu.d=e000302f"),
        (!0, 0, Environment, "ecall=73 ebreak=100073"),
        (0xffff_a07f, 0, Environment, "rdcycle=c0002073 rdtime=c0102073 rdinstret=c0202073"),
        (0xffff, 0, Environment, "host-call=b c.ebreak=9002"),
        (SHORT, 0x1fe0, Nothing, "c.addi4spn=0"),
        (SHORT, 0, ShortAccess, "c.lw=4000 c.ld=6000 c.sw=c000 c.sd=e000"),
        (SHORT, 0, Nothing, "c.addi=1 c.li=4001 c.slli=2"),
        (SHORT, 0x0f80, Nothing, "c.addiw=2001"),
        (0xef83, 0x107c, Nothing, "c.addi16sp=6101"),
        (SHORT, 0x107c, Nothing, "c.lui=6001"),
        (0xec03, 0, Nothing, "c.srli=8001 c.srai=8401 c.andi=8801"),
        (0xfc63, 0, Nothing, "c.sub=8c01 c.xor=8c21 c.or=8c41 c.and=8c61 c.subw=9c01 c.addw=9c21"),
        (SHORT, 0, ShortJump, "c.j=a001"),
        (SHORT, 0, ShortBranch, "c.beqz=c001 c.bnez=e001"),
        (SHORT, 0x0f80, StackAccess, "c.lwsp=4002 c.ldsp=6002"),
        (SHORT, 0, StackAccess, "c.swsp=c002 c.sdsp=e002"),
        (0xf07f, 0x0f80, ShortJumpRegister, "c.jr=8002 c.jalr=9002"),
        (0xf003, 0x007c, Nothing, "c.mv=8002 c.add=9002"),
    ]
};

pub fn patterns() -> Vec<Pattern> {
    let row = |&(mask, non_zero, needs, names): &(u32, u32, Needs, &'static str)| {
        names.split_whitespace().map(move |entry| {
            let (name, bits) = entry.split_once('=').unwrap();
            Pattern { name, mask, bits: u32::from_str_radix(bits, 16).unwrap(), non_zero, needs }
        })
    };
    ROWS.iter().flat_map(row).collect()
}
