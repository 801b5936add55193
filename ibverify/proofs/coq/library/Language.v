(** What the words in a statement mean. With Definitions.v, this is all that a reader of a theorem has to check.

    Every number is a real. Sizes and indices are reals that are [whole]. *)

From Coq Require Export ZArith Reals.
From Coq Require Import ClassicalEpsilon.
#[global] Open Scope R_scope.

Definition whole (x : R) : Prop := exists z : Z, x = IZR z.
Definition floor (x : R) : R := IZR (Int_part x).
Definition ceiling (x : R) : R := - floor (- x).
Definition remainder (x y : R) : R := x - y * floor (x / y).
Definition indicator (P : Prop) : R := if excluded_middle_informative P then 1 else 0.

(** A positive number has all real powers, and any other has whole ones. Also 0 ** a = 0 for a > 0. *)
Definition power (x a : R) : R :=
  if Rlt_dec 0 x then Rpower x a else if excluded_middle_informative (whole a) then powerRZ x (Int_part a) else 0.
Infix "**" := power (at level 30, no associativity) : R_scope.

(** ** Ranges. Each runs over i = 0, 1, ..., n - 1. *)

Definition to_nat (n : R) : nat := Z.to_nat (Int_part n).
Definition of_nat (k : nat) : R := IZR (Z.of_nat k).

Fixpoint fold {A} (join : A -> A -> A) (first : A) (k : nat) (f : R -> A) : A :=
  match k with O => first | S i => join (fold join first i f) (f (of_nat i)) end.

Definition sum (n : R) (f : R -> R) : R := fold Rplus 0 (to_nat n) f.
Definition product (n : R) (f : R -> R) : R := fold Rmult 1 (to_nat n) f.
Definition minimum (n : R) (f : R -> R) : R := fold Rmin (f 0) (to_nat n) f.
Definition every (n : R) (P : R -> Prop) : Prop := forall i, whole i -> i >= 0 /\ i <= n - 1 -> P i.

(** ** Infima and limits. One that does not exist is some number whose value cannot be proved. *)

Definition the (P : R -> Prop) : R := epsilon (inhabits 0) P.

Definition is_infimum (values : R -> Prop) (m : R) : Prop :=
  (forall y, values y -> m <= y) /\ (forall b, (forall y, values y -> b <= y) -> b <= m).
Definition infimum (values : R -> Prop) : R := the (is_infimum values).

(** The argument grows without bound through the numbers that are [whole], or through [any]. *)
Definition any (t : R) : Prop := True.
Definition is_limit (through : R -> Prop) (f : R -> R) (l : R) : Prop :=
  forall e, e > 0 -> exists start, forall t, through t -> t >= start -> Rabs (f t - l) < e.
Definition limit (through : R -> Prop) (f : R -> R) : R := the (is_limit through f).

(** ** The cyclic grid of side n in dim = 1 or 2 dimensions, with a block of side s in its corner.

    Cells and frequencies are numbered row by row. In one dimension all of them lie in row 0. *)

Definition cells (dim s : R) : R := IZR (Int_part s ^ Int_part dim).
Definition row (s a : R) : R := IZR (Int_part a / Int_part s).
Definition column (s a : R) : R := IZR (Int_part a mod Int_part s).

(** The parts of exp(-2 pi i j.a / n), for the frequency j of the grid and the cell a of the block. *)
Definition angle (n s j a : R) : R := 2 * PI * (row n j * row s a + column n j * column s a) / n.
Definition wave_re (n s j a : R) : R := cos (angle n s j a).
Definition wave_im (n s j a : R) : R := - sin (angle n s j a).

(** The grid's cell m, moved cyclically by the block's cell a. *)
Definition shift (n s m a : R) : R :=
  floor (n * column n (row n m + row s a) + column n (column n m + column s a)).

(** ** The two premises that are not proved.

    [gauss g h a c d] stands for E g(u) h(v), for centred normals of covariance [[a, c], [c, d]]. A theorem about it
    holds for every function that rescales as this expectation does, and whose second moments form a covariance. *)

Definition gaussians_rescale (gauss : (R -> R) -> (R -> R) -> R -> R -> R -> R) : Prop :=
  forall g h a c d s t k m, s > 0 -> t > 0 -> (forall u, g (s * u) = k * g u) -> (forall u, h (t * u) = m * h u) ->
  gauss g h (s * s * a) (s * t * c) (t * t * d) = k * m * gauss g h a c d.

Definition is_covariance (a c d : R) : Prop := a >= 0 /\ d >= 0 /\ c * c <= a * d.
Definition gaussian_moments (gauss : (R -> R) -> (R -> R) -> R -> R -> R -> R) : Prop :=
  forall g h a c d, is_covariance a c d -> is_covariance (gauss g g a a a) (gauss g h a c d) (gauss h h d d d).
