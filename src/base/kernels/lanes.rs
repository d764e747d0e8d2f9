//! exp and log across vector lanes.

use std::f32::consts::LOG2_E;

use pulp::Simd;

const MANTISSA_BITS: u32 = 23;
const EXPONENT_BIAS: u32 = 127;

/// eˣ for x ≤ 0; exactly 0 below −80, which keeps slow subnormal numbers out.
#[inline(always)]
pub fn exp<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    // Adding 1.5 · 2²³ leaves the nearest integer in the low bits of the mantissa.
    let shifter = simd.splat_f32s(12_582_912.0);
    let shifted = simd.mul_add_e_f32s(x, simd.splat_f32s(LOG2_E), shifter);
    let k = simd.sub_f32s(shifted, shifter);
    // r = x − k ln 2, with ln 2 in two parts so that the first product is exact.
    let r = simd.mul_add_e_f32s(k, simd.splat_f32s(-355.0 / 512.0), x);
    let r = simd.mul_add_e_f32s(k, simd.splat_f32s(2.121_944_4e-4), r);
    let mut series = simd.splat_f32s(1.0 / 720.0);
    for coefficient in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = simd.mul_add_e_f32s(series, r, simd.splat_f32s(coefficient));
    }
    let exponent = simd
        .wrapping_dyn_shl_u32s(simd.transmute_u32s_f32s(shifted), simd.splat_u32s(MANTISSA_BITS));
    let scaled = simd.add_u32s(simd.transmute_u32s_f32s(series), exponent);
    let in_range = simd.greater_than_f32s(x, simd.splat_f32s(-80.0));
    simd.select_f32s(in_range, simd.transmute_f32s_u32s(scaled), simd.splat_f32s(0.0))
}

/// Σ log tᵢ as the log of a product, which costs one logarithm in all.
/// The product's exponent is moved aside after each factor, so it cannot overflow.
pub struct LogSum<S: Simd> {
    mantissas: S::f32s,
    exponents: S::u32s,
    factors: u32,
}

impl<S: Simd> LogSum<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self { mantissas: simd.splat_f32s(1.0), exponents: simd.splat_u32s(0), factors: 0 }
    }

    /// Takes factors between 1 and 10³⁷.
    #[inline(always)]
    pub fn add(&mut self, simd: S, factor: S::f32s) {
        let bits = simd.transmute_u32s_f32s(simd.mul_f32s(self.mantissas, factor));
        let exponent = simd.wrapping_dyn_shr_u32s(bits, simd.splat_u32s(MANTISSA_BITS));
        self.exponents = simd.add_u32s(self.exponents, exponent);
        let fraction = simd.and_u32s(bits, simd.splat_u32s((1 << MANTISSA_BITS) - 1));
        let one = simd.splat_u32s(1f32.to_bits());
        self.mantissas = simd.transmute_f32s_u32s(simd.or_u32s(fraction, one));
        self.factors += 1;
    }

    #[inline(always)]
    pub fn total(self, simd: S) -> f32 {
        let bias = simd.splat_u32s(self.factors * EXPONENT_BIAS);
        let exponents = [simd.sub_u32s(self.exponents, bias)];
        let doublings: u32 = bytemuck::cast_slice::<_, u32>(&exponents).iter().sum();
        simd.reduce_product_f32s(self.mantissas).ln() + doublings as f32 * std::f32::consts::LN_2
    }
}

/// Runs a plain loop, compiled for this machine's widest vectors. The closure must be marked to be
/// inlined, and must use up an iterator that was made outside it: any other closure is called
/// through a shim that is compiled for the narrowest.
#[inline(always)]
pub fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(work)
}

/// Every instruction set that this machine can run.
#[cfg(test)]
pub fn instruction_sets() -> Vec<pulp::Arch> {
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_mut))]
    let mut sets = vec![pulp::Arch::Scalar, pulp::Arch::new()];
    #[cfg(target_arch = "x86_64")]
    sets.extend(pulp::x86::V3::try_new().map(pulp::Arch::V3));
    sets
}
