//! Single and double precision behind one interface, so that each kernel is written once.

use pulp::Simd;

/// Vectors padded with zeros to a multiple of this length have no partial lanes.
pub(crate) const ROW_PADDING: usize = 16;

pub(crate) trait Real:
    faer::traits::RealField + Copy + Default + Into<f64> + Send + Sync
{
    type Lanes<S: Simd>: Copy;

    fn rounded(value: f64) -> Self;

    /// The whole vectors, and the values that are left.
    fn view<S: Simd>(values: &[Self]) -> (&[Self::Lanes<S>], &[Self]);

    fn view_mut<S: Simd>(values: &mut [Self]) -> (&mut [Self::Lanes<S>], &mut [Self]);

    fn splat<S: Simd>(simd: S, value: Self) -> Self::Lanes<S>;

    /// Fewer values than a vector holds, and then zeros.
    fn partial<S: Simd>(simd: S, values: &[Self]) -> Self::Lanes<S>;

    /// `a·b + c`.
    fn fused<S: Simd>(
        simd: S,
        a: Self::Lanes<S>,
        b: Self::Lanes<S>,
        c: Self::Lanes<S>,
    ) -> Self::Lanes<S>;

    fn total<S: Simd>(simd: S, lanes: Self::Lanes<S>) -> Self;
}

macro_rules! real {
    ($real:ty: $lanes:ident, $view:ident, $view_mut:ident, $splat:ident, $partial:ident, $fused:ident, $total:ident) => {
        impl Real for $real {
            type Lanes<S: Simd> = S::$lanes;

            #[inline(always)]
            fn rounded(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn view<S: Simd>(values: &[Self]) -> (&[S::$lanes], &[Self]) {
                S::$view(values)
            }

            #[inline(always)]
            fn view_mut<S: Simd>(values: &mut [Self]) -> (&mut [S::$lanes], &mut [Self]) {
                S::$view_mut(values)
            }

            #[inline(always)]
            fn splat<S: Simd>(simd: S, value: Self) -> S::$lanes {
                simd.$splat(value)
            }

            #[inline(always)]
            fn partial<S: Simd>(simd: S, values: &[Self]) -> S::$lanes {
                simd.$partial(values)
            }

            #[inline(always)]
            fn fused<S: Simd>(simd: S, a: S::$lanes, b: S::$lanes, c: S::$lanes) -> S::$lanes {
                simd.$fused(a, b, c)
            }

            #[inline(always)]
            fn total<S: Simd>(simd: S, lanes: S::$lanes) -> Self {
                simd.$total(lanes)
            }
        }
    };
}

real!(f32: f32s, as_simd_f32s, as_mut_simd_f32s, splat_f32s, partial_load_f32s, mul_add_e_f32s, reduce_sum_f32s);
real!(f64: f64s, as_simd_f64s, as_mut_simd_f64s, splat_f64s, partial_load_f64s, mul_add_e_f64s, reduce_sum_f64s);
