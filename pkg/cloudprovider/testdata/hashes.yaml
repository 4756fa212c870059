defaults: ddb4541822a945285970ffb2
nodeclass.yaml: 0ae88c93e20f4e2592cddb34
version: v1
