(** Whole numbers, and the small facts from which translated steps are built. *)

From Coq Require Import Lia ClassicalEpsilon FunctionalExtensionality PropExtensionality.
From Coq Require Export Lra.
From Ibverify Require Export Language.

(** ** Whole numbers *)

Lemma whole_literal z : whole (IZR z). Proof. now exists z. Qed.
Lemma whole_plus {a b} : whole a -> whole b -> whole (a + b).
Proof. intros [x ->] [y ->]. rewrite <- plus_IZR. apply whole_literal. Qed.
Lemma whole_minus {a b} : whole a -> whole b -> whole (a - b).
Proof. intros [x ->] [y ->]. rewrite <- minus_IZR. apply whole_literal. Qed.
Lemma whole_times {a b} : whole a -> whole b -> whole (a * b).
Proof. intros [x ->] [y ->]. rewrite <- mult_IZR. apply whole_literal. Qed.
Lemma whole_negative {a} : whole a -> whole (- a).
Proof. intros [x ->]. rewrite <- opp_IZR. apply whole_literal. Qed.
Lemma whole_cells dim s : whole (cells dim s). Proof. apply whole_literal. Qed.
Lemma whole_shift n s m a : whole (shift n s m a). Proof. apply whole_literal. Qed.
#[global] Hint Resolve whole_literal whole_plus whole_minus whole_times whole_negative whole_cells whole_shift : core.

Lemma whole_gap {a b} : whole a -> whole b -> a < b -> a + 1 <= b.
Proof. intros [x ->] [y ->] H%lt_IZR. rewrite <- plus_IZR. apply IZR_le. lia. Qed.

Lemma Int_part_IZR z : Int_part (IZR z) = z.
Proof. unfold Int_part. rewrite <- (tech_up (IZR z) (z + 1)); [lia | rewrite plus_IZR; lra ..]. Qed.

Lemma floor_whole {x} : whole x -> floor x = x.
Proof. intros [z ->]. unfold floor. now rewrite Int_part_IZR. Qed.

Lemma whole_nat {n} : whole n -> n >= 0 -> exists k, n = of_nat k.
Proof. intros [z ->] H%Rge_le%le_IZR. exists (Z.to_nat z). unfold of_nat. now rewrite Z2Nat.id. Qed.

Lemma of_nat_next k : of_nat k + 1 = of_nat (S k).
Proof. unfold of_nat. rewrite <- plus_IZR. f_equal. lia. Qed.

Lemma to_of_nat k : to_nat (of_nat k) = k.
Proof. unfold to_nat, of_nat. now rewrite Int_part_IZR, Nat2Z.id. Qed.

Lemma to_nat_literal z : to_nat (IZR z) = Z.to_nat z.
Proof. unfold to_nat. now rewrite Int_part_IZR. Qed.

Lemma whole_induction (P : R -> Prop) :
  P 0 -> (forall i, whole i -> i >= 0 -> P i -> P (i + 1)) -> forall n, whole n -> n >= 0 -> P n.
Proof.
  intros base step n W H. destruct (whole_nat W H) as [k ->]. clear W H. induction k as [|k IH]; [exact base|].
  rewrite <- of_nat_next. apply step; [apply whole_literal | apply Rle_ge, IZR_le; lia | exact IH].
Qed.

(** ** Ranges, one term at a time *)

Lemma fold_none {A} join (first : A) n f : whole n -> n <= 0 -> fold join first (to_nat n) f = first.
Proof. intros [z ->] H%le_IZR. rewrite to_nat_literal. now replace (Z.to_nat z) with O by lia. Qed.

Lemma fold_next {A} join (first : A) n f :
  whole n -> n >= 0 -> fold join first (to_nat (n + 1)) f = join (fold join first (to_nat n) f) (f n).
Proof. intros W H. destruct (whole_nat W H) as [k ->]. now rewrite of_nat_next, !to_of_nat. Qed.

Lemma fold_literal {A} join (first : A) z f : fold join first (to_nat (IZR z)) f = fold join first (Z.to_nat z) f.
Proof. now rewrite to_nat_literal. Qed.

Lemma sum_0 f : sum 0 f = 0. Proof. apply (fold_literal Rplus). Qed.
Lemma product_0 f : product 0 f = 1. Proof. apply (fold_literal Rmult). Qed.
Lemma sum_next n f : whole n -> n >= 0 -> sum (n + 1) f = sum n f + f n. Proof. apply fold_next. Qed.
Lemma product_next n f : whole n -> n >= 0 -> product (n + 1) f = product n f * f n. Proof. apply fold_next. Qed.

Lemma every_next {n P} : whole n -> n >= 0 -> every (n + 1) P -> every n P /\ P n.
Proof. intros W H all. split; [intros i Wi Hi|]; apply all; auto; lra. Qed.

(** To show [Q n] from a fact about every index, it is enough to add one index at a time. *)
Lemma range_induction (P Q : R -> Prop) n :
  whole n -> n >= 0 -> every n P -> Q 0 -> (forall i, whole i -> i >= 0 -> P i -> Q i -> Q (i + 1)) -> Q n.
Proof.
  intros W H all base step. revert n W H all. refine (whole_induction _ _ _); [easy|].
  intros i W H IH [before last]%every_next; auto.
Qed.

Lemma every_fold z P : every (IZR z) P = fold and True (Z.to_nat z) P.
Proof.
  rewrite <- fold_literal. apply propositional_extensionality. generalize (IZR z) (whole_literal z). intros n W.
  assert (none : forall n, whole n -> n <= 0 -> every n P <-> fold and True (to_nat n) P).
  { intros m Wm Hm. rewrite fold_none by easy. split; [easy | intros _ i _ Hi; lra]. }
  destruct (Rle_or_lt n 0) as [H|H%Rgt_ge]; [auto|]. revert n W H. apply whole_induction; [apply none; auto; lra|].
  intros n W H IH. rewrite fold_next, <- IH by easy. split; [now apply every_next|].
  intros [before last] i Wi Hi. destruct (Req_dec i n) as [->|]; [easy|].
  apply before; [easy|]. pose proof (whole_gap Wi W). lra.
Qed.

(** The formula at 0, 1, ..., k. *)
Fixpoint up_to (k : nat) (P : R -> Prop) : Prop := match k with O => P 0 | S i => up_to i P /\ P (of_nat k) end.

Lemma every_literal k P : every (of_nat (S k)) P = up_to k P.
Proof.
  unfold of_nat. rewrite every_fold, Nat2Z.id. induction k as [|k IH]; [|cbn [up_to]; now rewrite <- IH].
  apply propositional_extensionality. cbn. tauto.
Qed.

(** ** Equal parts make equal terms *)

Lemma same_value {A B} {f g : A -> B} {x y} : f = g -> x = y -> f x = g y.
Proof. now intros -> ->. Qed.
Lemma same_function {A B} (f g : A -> B) : (forall x, f x = g x) -> f = g.
Proof. apply functional_extensionality. Qed.
Lemma rewritten {A B} {x y : A} (E : x = y) (around : A -> B) : around x = around y.
Proof. now rewrite E. Qed.
Lemma same_fact {P Q : Prop} : P = Q -> P -> Q.
Proof. now intros ->. Qed.

(** ** All that arithmetic is told about the operators that are no polynomials *)

Lemma inverse_facts x : (x = 0 \/ / x * x = 1) /\ (x > 0 -> / x > 0) /\ (x < 0 -> / x < 0).
Proof.
  repeat split; [|apply Rinv_0_lt_compat | apply Rinv_lt_0_compat].
  destruct (Req_dec x 0); [now left | right; now field].
Qed.
Lemma root_facts x : (x >= 0 -> sqrt x >= 0) /\ (x >= 0 -> sqrt x * sqrt x = x) /\ (x > 0 -> sqrt x > 0).
Proof. repeat split; intro; [apply Rle_ge, sqrt_pos | apply sqrt_sqrt; lra | now apply sqrt_lt_R0]. Qed.
Lemma magnitude_facts x : (x >= 0 -> Rabs x = x) /\ (x <= 0 -> Rabs x = - x).
Proof. split; [apply Rabs_right | apply Rabs_left1]. Qed.
Lemma smaller_facts x y : (x <= y -> Rmin x y = x) /\ (y <= x -> Rmin x y = y).
Proof. split; [apply Rmin_left | apply Rmin_right]. Qed.
Lemma larger_facts x y : (y <= x -> Rmax x y = x) /\ (x <= y -> Rmax x y = y).
Proof. split; [apply Rmax_left | apply Rmax_right]. Qed.
Lemma indicator_facts (P : Prop) : (P -> indicator P = 1) /\ (~ P -> indicator P = 0).
Proof. unfold indicator. now destruct (excluded_middle_informative P). Qed.

Lemma power_literal x k : x ** of_nat k = x ^ k.
Proof.
  unfold power, of_nat. destruct (Rlt_dec 0 x); [now rewrite <- INR_IZR_INZ, Rpower_pow|].
  destruct (excluded_middle_informative _) as [|[]]; [|easy]. now rewrite Int_part_IZR, pow_powerRZ.
Qed.

(** ** Signs. A nonlinear step is a tree of case splits and such products, with [lra] at its leaves. *)

Lemma as_sign (P : Prop) : exists x, P = (0 < x).
Proof. destruct (classic P); [exists 1 | exists 0]; apply propositional_extensionality; split; (easy || lra). Qed.
Lemma by_contradiction (P : Prop) : (~ P -> False) -> P. Proof. apply NNPP. Qed.
Lemma by_sign x : 0 < x \/ 0 < - x \/ 0 = x. Proof. lra. Qed.
Lemma by_order x : 0 < x \/ 0 <= - x. Proof. lra. Qed.
Lemma times_positive {x y} : 0 < x -> 0 < y -> 0 < x * y. Proof. apply Rmult_lt_0_compat. Qed.
Lemma times_nonnegative {x y} : 0 <= x -> 0 <= y -> 0 <= x * y. Proof. apply Rmult_le_pos. Qed.
Lemma times_zero x {y} : 0 = y -> 0 = x * y. Proof. intros <-. ring. Qed.
Lemma weaken {x} : 0 < x -> 0 <= x. Proof. apply Rlt_le. Qed.
Lemma square_sign x : 0 <= x * x. Proof. apply Rle_0_sqr. Qed.
Lemma same_sign {x} y : 0 < x -> (0 < y -> 0 < x * y) /\ (y < 0 -> x * y < 0) /\ (y = 0 -> x * y = 0).
Proof. intro. repeat split; intro; nra. Qed.

(** Close the goal by linear arithmetic from these facts alone. *)
Tactic Notation "linear" constr(facts) := generalize facts; clear; lra.
