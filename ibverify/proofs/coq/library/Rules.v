(** The whole library, which each translated proof imports. *)

From Ibverify Require Export Certificates Limits Waves Derivatives.

(** Where two terms differ by a proof's own definitions, Coq is to unfold those, and not ours. *)
#[global] Strategy 100 [sum product minimum every infimum limit power indicator cells shift wave_re wave_im sqrt exp].
