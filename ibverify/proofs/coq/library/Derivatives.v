(** The rule [monotone]. A function is given by its syntax, from which Coq works out the derivative itself. *)

From Ibverify Require Export Elementary Sums.

Inductive expression : Type :=
  | Zero | One | Constant (c : R) | Argument
  | Plus (a b : expression) | Minus (a b : expression) | Times (a b : expression) | Quotient (a b : expression)
  | Power (a : expression) (k : nat) | Negative (a : expression) | Root (a : expression)
  | Exponential (a : expression) | Logarithm (a : expression)
  | Sine (a : expression) | Cosine (a : expression) | Arctangent (a : expression).

Fixpoint evaluated (e : expression) (t : R) : R :=
  match e with
  | Zero => 0 | One => 1 | Constant c => c | Argument => t
  | Plus a b => evaluated a t + evaluated b t | Minus a b => evaluated a t - evaluated b t
  | Times a b => evaluated a t * evaluated b t | Quotient a b => evaluated a t / evaluated b t
  | Power a k => evaluated a t ** of_nat k | Negative a => - evaluated a t | Root a => sqrt (evaluated a t)
  | Exponential a => exp (evaluated a t) | Logarithm a => ln (evaluated a t)
  | Sine a => sin (evaluated a t) | Cosine a => cos (evaluated a t) | Arctangent a => atan (evaluated a t)
  end.

(** The operators again, without the terms that are 0 and the factors that are 1. *)
Definition tidy_plus a b := match a, b with Zero, _ => b | _, Zero => a | _, _ => Plus a b end.
Definition tidy_minus a b := match a, b with _, Zero => a | Zero, _ => Negative b | _, _ => Minus a b end.
Definition tidy_times a b :=
  match a, b with Zero, _ | _, Zero => Zero | One, _ => b | _, One => a | _, _ => Times a b end.
Definition tidy_quotient a b := match a with Zero => Zero | _ => Quotient a b end.
Definition tidy_power a k := match k with O => One | S O => a | _ => Power a k end.

Fixpoint differentiated (e : expression) : expression :=
  match e with
  | Zero | One | Constant _ | Power _ O => Zero
  | Argument => One
  | Plus a b => tidy_plus (differentiated a) (differentiated b)
  | Minus a b => tidy_minus (differentiated a) (differentiated b)
  | Times a b => tidy_plus (tidy_times (differentiated a) b) (tidy_times a (differentiated b))
  | Quotient a b => tidy_quotient (tidy_minus (differentiated a) (tidy_quotient (tidy_times a (differentiated b)) b)) b
  | Power a (S k) =>
      tidy_times (tidy_times (match k with O => One | _ => Constant (of_nat (S k)) end) (tidy_power a k)) (differentiated a)
  | Negative a => tidy_minus Zero (differentiated a)
  | Root a => tidy_quotient (differentiated a) (Times (Constant 2) e)
  | Exponential a => tidy_times (differentiated a) e
  | Logarithm a => tidy_quotient (differentiated a) a
  | Sine a => tidy_times (differentiated a) (Cosine a)
  | Cosine a => tidy_minus Zero (tidy_times (differentiated a) (Sine a))
  | Arctangent a => tidy_quotient (differentiated a) (Plus One (Power a 2))
  end.

(** The conjunction of what each operator needs at t, with [rest] at its end. [root] compares a radicand with 0. *)
Fixpoint in_domain (root : R -> R -> Prop) (e : expression) (t : R) (rest : Prop) : Prop :=
  match e with
  | Zero | One | Constant _ | Argument => rest
  | Plus a b | Minus a b | Times a b => in_domain root a t (in_domain root b t rest)
  | Quotient a b => in_domain root a t (in_domain root b t (~ evaluated b t = 0 /\ rest))
  | Root a => in_domain root a t (root (evaluated a t) 0 /\ rest)
  | Logarithm a => in_domain root a t (evaluated a t > 0 /\ rest)
  | Power a _ | Negative a | Exponential a | Sine a | Cosine a | Arctangent a => in_domain root a t rest
  end.

Lemma tidy_plus_value a b t : evaluated (tidy_plus a b) t = evaluated a t + evaluated b t.
Proof. destruct a; [cbn; ring | destruct b; (reflexivity || (cbn; ring)) ..]. Qed.
Lemma tidy_minus_value a b t : evaluated (tidy_minus a b) t = evaluated a t - evaluated b t.
Proof. destruct a, b; (reflexivity || (cbn; ring)). Qed.
Lemma tidy_times_value a b t : evaluated (tidy_times a b) t = evaluated a t * evaluated b t.
Proof. destruct a, b; (reflexivity || (cbn; ring)). Qed.
Lemma tidy_quotient_value a b t : evaluated (tidy_quotient a b) t = evaluated a t / evaluated b t.
Proof. destruct a; (reflexivity || (cbn; lra)). Qed.
Lemma tidy_power_value a k t : evaluated (tidy_power a k) t = evaluated a t ^ k.
Proof. destruct k as [|[|]]; [easy | cbn; ring | apply power_literal]. Qed.

(** Use each hypothesis of the induction on the part of the domain that it is about. *)
Ltac by_parts :=
  repeat match goal with
  | IH : forall rest, in_domain _ ?a _ rest -> _, H : in_domain _ ?a _ _ |- _ => apply IH in H; clear IH
  | H : _ /\ _ |- _ => destruct H
  end.

Lemma continuous_in_domain e t : forall rest, in_domain Rge e t rest -> continuity_pt (evaluated e) t /\ rest.
Proof.
  assert (chain : forall f g l, continuity_pt f t -> derivable_pt_lim g (f t) l -> continuity_pt (fun t => g (f t)) t).
  { intros f g l F G. apply (continuity_pt_comp f g _ F), derivable_continuous_pt. now exists l. }
  induction e; intros rest H; cbn in H; by_parts; (split; [cbn [evaluated] | assumption]).
  1-3: now apply continuity_pt_const.
  - apply derivable_continuous_pt, derivable_pt_id.
  - now apply (continuity_pt_plus (evaluated e1)).
  - now apply (continuity_pt_minus (evaluated e1)).
  - now apply (continuity_pt_mult (evaluated e1)).
  - now apply (continuity_pt_div (evaluated e1)).
  - eapply (chain (evaluated e) (fun y => y ** of_nat k)); [easy|].
    eapply derivable_pt_lim_ext; [intro; symmetry; apply power_literal | apply derivable_pt_lim_pow].
  - now apply (continuity_pt_opp (evaluated e)).
  - apply (continuity_pt_comp (evaluated e) sqrt); [easy | apply continuity_pt_sqrt; lra].
  - eapply chain; [easy | apply derivable_pt_lim_exp].
  - eapply chain; [easy | now apply derivable_pt_lim_ln].
  - eapply chain; [easy | apply derivable_pt_lim_sin].
  - eapply chain; [easy | apply derivable_pt_lim_cos].
  - eapply chain; [easy | apply derivable_pt_lim_atan].
Qed.

Lemma differentiated_is_right e t :
  forall rest, in_domain Rgt e t rest -> derivable_pt_lim (evaluated e) t (evaluated (differentiated e) t) /\ rest.
Proof.
  assert (chain : forall g f k l m, derivable_pt_lim f t k -> derivable_pt_lim g (f t) l -> l * k = m ->
                    derivable_pt_lim (fun t => g (f t)) t m).
  { intros g f k l m F G <-. now apply (derivable_pt_lim_comp f g). }
  induction e; intros rest H; cbn in H; by_parts; (split; [cbn [differentiated] | assumption]);
    repeat rewrite ?tidy_plus_value, ?tidy_minus_value, ?tidy_times_value, ?tidy_quotient_value; cbn [evaluated].
  1-3: apply derivable_pt_lim_const.
  - apply derivable_pt_lim_id.
  - now apply (derivable_pt_lim_plus (evaluated e1)).
  - now apply (derivable_pt_lim_minus (evaluated e1)).
  - now apply (derivable_pt_lim_mult (evaluated e1)).
  - eapply slope_is; [apply (derivable_pt_lim_div (evaluated e1)); eassumption | unfold Rsqr; now field].
  - eapply (chain (fun y => y ** of_nat k)); [eassumption | |].
    + eapply derivable_pt_lim_ext; [intro; symmetry; apply power_literal | apply derivable_pt_lim_pow].
    + destruct k as [|k]; [cbn; ring|]. rewrite !tidy_times_value, tidy_power_value, INR_IZR_INZ. now destruct k.
  - rewrite Rminus_0_l. now apply (derivable_pt_lim_opp (evaluated e)).
  - eapply chain; [eassumption | now apply derivable_pt_lim_sqrt | lra].
  - eapply chain; [eassumption | apply derivable_pt_lim_exp | lra].
  - eapply chain; [eassumption | now apply derivable_pt_lim_ln | lra].
  - eapply chain; [eassumption | apply derivable_pt_lim_sin | lra].
  - eapply chain; [eassumption | apply derivable_pt_lim_cos | lra].
  - eapply chain; [eassumption | apply derivable_pt_lim_atan | rewrite power_literal; lra].
Qed.

(** By the mean value theorem, f b - f a is b - a times the derivative at some point between. *)
Lemma monotone {order} e a b : comparison order -> a < b \/ a = b /\ order 0 0 ->
  (forall t, t >= a /\ t <= b ->
     in_domain Rge e t (t > a /\ t < b -> in_domain Rgt e t (order (evaluated (differentiated e) t) 0))) ->
  order (evaluated e b) (evaluated e a).
Proof.
  intros O [ordered | [-> same]] H; [|destruct O; lra].
  assert (closed := fun t (T : t >= a /\ t <= b) => continuous_in_domain e t _ (H t T)).
  assert (open : forall t, a < t < b -> derivable_pt_lim (evaluated e) t (evaluated (differentiated e) t)
                                        /\ order (evaluated (differentiated e) t) 0).
  { intros t T. apply differentiated_is_right, closed; lra. }
  destruct (MVT (evaluated e) id a b (fun t T => exist _ _ (proj1 (open t T)))
              (fun t _ => exist _ _ (derivable_pt_lim_id t)) ordered) as (c & C & E).
  - intros t T. apply closed. lra.
  - intros t _. apply derivable_continuous_pt, derivable_pt_id.
  - pose proof (proj2 (open c C)) as sign. cbn in E. unfold id in E. clear - O E sign ordered. destruct O; nra.
Qed.
