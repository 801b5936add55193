(** The rules about powers and the exponential. Each has the name and the form that it has in [ibverify show]. *)

From Coq Require Import ClassicalEpsilon.
From Ibverify Require Export Basics.

Lemma power_positive_base x a : x > 0 -> x ** a = Rpower x a.
Proof. intro. unfold power. now destruct (Rlt_dec 0 x). Qed.

Lemma power_positive x a : x > 0 -> x ** a > 0.
Proof. intro. rewrite power_positive_base by easy. apply exp_pos. Qed.

Lemma power_of_zero a : a > 0 -> 0 ** a = 0.
Proof.
  intro H. unfold power. destruct (Rlt_dec 0 0); [lra|]. destruct (excluded_middle_informative _) as [[z ->]|]; [|easy].
  rewrite Int_part_IZR. apply lt_IZR in H. destruct z; try easy. apply pow_i, Pos2Nat.is_pos.
Qed.

Lemma power_0 x : x ** 0 = 1. Proof. apply (power_literal x 0). Qed.
Lemma power_1 x : x ** 1 = x. Proof. rewrite (power_literal x 1 : x ** 1 = _). ring. Qed.
Lemma power_2 x : x ** 2 = x * x. Proof. rewrite (power_literal x 2 : x ** 2 = _). ring. Qed.

Lemma add_exponents x a b :
  x > 0 \/ (x >= 0 /\ a > 0 /\ b > 0) \/ (whole a /\ whole b /\ a >= 0 /\ b >= 0) -> x ** a * x ** b = x ** (a + b).
Proof.
  assert (positive : x > 0 -> x ** a * x ** b = x ** (a + b)).
  { intro. now rewrite !power_positive_base, Rpower_plus. }
  intros [|[([| ->] & ? & ?)|(Wa & Wb & Ha & Hb)]]; auto.
  - rewrite !power_of_zero; lra.
  - destruct (whole_nat Wa Ha) as [i ->], (whole_nat Wb Hb) as [j ->].
    replace (of_nat i + of_nat j) with (of_nat (i + j)) by (unfold of_nat; now rewrite Nat2Z.inj_add, plus_IZR).
    now rewrite !power_literal, pow_add.
Qed.

Lemma small_powers x a :
  (a = 0 \/ x = 1 -> x ** a = 1) /\ (a = 1 -> x ** a = x) /\ (a = 2 -> x ** a = x * x) /\
  (2 * a = 1 /\ x > 0 -> x ** a * x ** a = x) /\ (x > 0 -> x ** a > 0) /\ (x = 0 /\ a > 0 -> x ** a = 0).
Proof.
  repeat split.
  - intros [-> | ->]; [apply power_0|]. rewrite power_positive_base by lra. unfold Rpower.
    now rewrite ln_1, Rmult_0_r, exp_0.
  - intros ->. apply power_1.
  - intros ->. apply power_2.
  - intros []. rewrite add_exponents by auto. replace (a + a) with 1 by lra. apply power_1.
  - apply power_positive.
  - intros [-> ?]. now apply power_of_zero.
Qed.

Lemma multiply_exponents x a b ab : x > 0 \/ (x >= 0 /\ a > 0 /\ b > 0) -> a * b = ab -> (x ** a) ** b = x ** ab.
Proof.
  intros H <-. assert (x > 0 \/ x = 0 /\ a > 0 /\ b > 0) as [P|(-> & ? & ?)] by lra.
  - rewrite (power_positive_base (x ** a)) by now apply power_positive. now rewrite !power_positive_base, Rpower_mult.
  - rewrite !power_of_zero; nra.
Qed.

Lemma compare_bases x y a : a > 0 -> x >= 0 -> y >= 0 -> (x < y -> x ** a < y ** a) /\ (x > y -> x ** a > y ** a).
Proof.
  intros Ha Hx Hy. enough (forall x y, x >= 0 -> x < y -> x ** a < y ** a) as H by (split; now apply H).
  clear x y Hx Hy. intros x y [Hx| ->] H.
  - rewrite !power_positive_base by lra. now apply Rlt_Rpower_l.
  - rewrite power_of_zero by easy. now apply power_positive.
Qed.

Lemma exp_monotone x y : x <= y -> exp x <= exp y.
Proof. intros [H| ->]; [left; now apply exp_increasing | lra]. Qed.

Lemma compare_exponents x a b : x > 0 -> a <= b -> (x >= 1 -> x ** a <= x ** b) /\ (x <= 1 -> x ** a >= x ** b).
Proof.
  intros Hx H. rewrite !power_positive_base by easy. split; intro H1; [apply Rle_Rpower; lra|].
  apply Rle_ge, exp_monotone. enough (ln x <= 0) by nra.
  rewrite <- ln_1. destruct H1 as [| ->]; [left; now apply ln_increasing | lra].
Qed.

Lemma exponential x y : exp x > 0 /\ exp x >= 1 + x /\ exp x * exp y = exp (x + y).
Proof. repeat split; [apply exp_pos | apply Rle_ge, exp_ineq1_le | now rewrite exp_plus]. Qed.
