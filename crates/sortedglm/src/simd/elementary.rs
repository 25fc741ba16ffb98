//! exp and ln without branches or calls, so that loops over rows vectorise. The standard
//! library's do not, and they would be most of the time of a tall logistic or Poisson fit.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// ln 2 with its low bits cleared, so that integer multiples are exact, and the remainder.
const LN_2_HIGH: f64 = f64::from_bits(LN_2.to_bits() & !0xffff_ffff);
const LN_2_LOW: f64 = (LN_2 - LN_2_HIGH) + 2.319_046_813_846_299_6e-17;

/// Adding this rounds to an integer, and leaves that integer in the low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;

/// The higher terms are summed in three chains, which do not wait for each other. N is 3k + 2.
#[inline(always)]
fn polynomial<const N: usize>(x: f64, coefficients: [f64; N]) -> f64 {
    let cube = x * x * x;
    let (mut a, mut b, mut c) = (
        coefficients[N - 3],
        coefficients[N - 2],
        coefficients[N - 1],
    );
    for step in (0..(N - 5) / 3).rev() {
        a = a * cube + coefficients[3 * step + 2];
        b = b * cube + coefficients[3 * step + 3];
        c = c * cube + coefficients[3 * step + 4];
    }
    coefficients[0] + x * (coefficients[1] + x * (a + x * (b + x * c)))
}

/// e^x, with x clamped to where the result is a normal number.
#[inline(always)]
pub(crate) fn exp(x: f64) -> f64 {
    const TAYLOR: [f64; 14] = {
        let (mut terms, mut power) = ([1.0; 14], 1);
        while power < 14 {
            terms[power] = terms[power - 1] / power as f64;
            power += 1;
        }
        terms
    };
    let x = x.clamp(-708.0, 709.0);
    let rounded = x * LOG2_E + ROUNDER;
    let twos = rounded - ROUNDER;
    let rest = (x - twos * LN_2_HIGH) - twos * LN_2_LOW;
    polynomial(rest, TAYLOR) * f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52)
}

/// ln x for a positive normal x: `k ln 2 + 2 atanh((m − 1)/(m + 1))`, where `x = 2^k·m`.
#[inline(always)]
pub(crate) fn ln(x: f64) -> f64 {
    const ATANH: [f64; 11] = {
        let (mut terms, mut power) = ([0.0; 11], 0);
        while power < 11 {
            terms[power] = 2.0 / (2 * power + 1) as f64;
            power += 1;
        }
        terms
    };
    let twos = x.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) as i64 >> 52;
    let mantissa = f64::from_bits(x.to_bits().wrapping_sub((twos << 52) as u64));
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    f64::from(twos as i32) * LN_2 + ratio * polynomial(ratio * ratio, ATANH)
}

#[cfg(test)]
mod tests {
    use super::{exp, ln};

    #[test]
    fn both_agree_with_the_standard_library() {
        let wide = (-70_000..70_000).map(|k| f64::from(k) * 0.010_07);
        for x in wide.chain((-999..999).map(|k| f64::from(k) * 1e-9)) {
            assert!((exp(x) / x.exp() - 1.0).abs() < 5e-16, "exp({x})");
            let y = x.exp();
            assert!((ln(y) - y.ln()).abs() <= 7e-16 * y.ln().abs(), "ln({y})");
        }
        assert!(exp(f64::NAN).is_nan());
    }
}
