# Names and selectors are those of project-codeflare/appwrapper, so that this replaces an install
# of it in place. ConfigMap appwrapper-operator-config is left out, so that an existing one is kept.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../crd
- ../manager
- ../rbac
- ../webhook
components:
- ../version
